# A GCT of 2.8 M parameters, which one CPU core trains on simulated rooms. See docs/gct.md.
network: gct
sizes: {width: 128, encoder_depth: 1, depth: 3, trunk_depth: 1, dpt_channels: [16, 16, 32, 32], dpt_width: 16, dpt_hidden: 8}
image: [84, 56]
anchors: 2
iterations: 1
depth_frames: 2
validation_clips: 256

training:
  - {worlds: [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22], seeds: [0, 11]}
validation:
  - {worlds: [0, 2, 4, 6, 8, 10, 12, 14], seeds: [1000, 1001]}  # other walks
  - {worlds: [100, 102, 104, 106, 108, 110, 112, 114], seeds: [1000, 1001]}  # other worlds

full:
  frames: [2, 4]
  schedule: {steps: 700, rate: 3.0e-3, muon_rate: 7.0e-3, warmup_steps: 20, final_rate: 0.7, validations: 2}
masked:
  frames: [4, 10]
  window: [2, 5]
  schedule: {steps: 1800, rate: 2.0e-3, muon_rate: 5.0e-3, warmup_steps: 20, final_rate: 0.01, validations: 4}
