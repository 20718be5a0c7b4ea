# Makes the model `demo`, on a CPU:  streamrig train config/train_demo.yaml -o demo
# Even worlds are rooms and odd ones streets. No walk here has a seed from 1000 or a world from 100.
walks:
  - &plain {simulate: ring, worlds: [1, 93], render_px: 224, settings: &usual {seconds: 24, rate_hz: 3.333333333}}
  - {<<: *plain, worlds: [0, 0], seeds: [0, 49], shake_deg: 0.8}
  - {<<: *plain, seeds: [1, 1], shake_deg: 0.8}
  - {<<: *plain, worlds: [0, 0], seeds: [50, 139]}
  - {<<: *plain, worlds: [0, 0], seeds: [140, 154], settings: &dark {<<: *usual, darkness: 0.4}}
  - {<<: *plain, worlds: [1, 60], seeds: [2, 2], shake_deg: 0.4, settings: *dark}
  - {<<: *plain, seeds: [3, 3]}
  - {<<: *plain, worlds: [0, 9], seeds: [200, 200], settings: {<<: *usual, blur_ms: 60}}
validation:
  - &long {simulate: ring, seeds: [900, 902], settings: {<<: *usual, seconds: 80}}
  - {<<: *long, worlds: [94, 97], seeds: [900, 900]}
  - {<<: *long, worlds: [98, 99], seeds: [900, 900], settings: {<<: *usual, seconds: 80, darkness: 0.15}}
scene_depth_m: 4

encoding: {kind: dinov2, side: 112, layers: 3}
sizes: {width: 96, heads: 2, latents: 64, resampler_layers: 1, bridge_layers: 2}
start: matching
every_camera: false

relocalisation:
  steps: 6400
  batch: 12
  rate: 1.5e-3
  muon_rate: 4.0e-3
  warmup_steps: 20
  final_rate: 0.4
  rotation_weight: 15
  flow_weight: 1.5
  overlap: [0.7, 0.62]
  revisits: 0.25
  extrinsic_noise_deg: 0
  extrinsic_noise_m: 0
  validations: 1
odometry:
  steps: 5200
  batch: 6
  rigs: [2, 4]
  hops: [1, 1]
  backwards: 0.2
  rate: 7.0e-4
  muon_rate: 2.0e-3
  warmup_steps: 20
  final_rate: 0
  rotation_weight: 25
  flow_weight: 0.5
  validations: 0
rig_stride: 1
