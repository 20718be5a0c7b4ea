# The paper's two stages, starting from the released weights, on recordings with true poses and depths.
# This has never been run. The rates are ours, and clips of 320 frames do not fit one GPU: see docs/gct.md.
network: gct
start: lingbot-map
image: [518, 378]
anchors: 8
stride: 3
batch_frames: 24
depth_frames: 8
recompute: true
validation_clips: 16

training:
  - folder: recordings/first
  - folder: recordings/second
validation:
  - folder: recordings/held_out

full:
  frames: [2, 24]
  schedule: {steps: 160000, rate: 2.0e-5, warmup_steps: 2000}
masked:
  frames: [24, 320]
  window: [16, 64]
  schedule: {steps: 160000, rate: 2.0e-5, warmup_steps: 2000}
