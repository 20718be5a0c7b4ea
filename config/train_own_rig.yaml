# A small model for your own rig, which trains and runs on a CPU:
#   streamrig train config/train_own_rig.yaml BAG... -o mine --labels geometric
# Recordings are thinned to about `rate_hz`, and `hops` and `rig_stride` count the frames that remain.
# They suit a walking pace indoors: 0.3 s and about 0.3 m from rig to rig, in a scene some 4 m away.
rate_hz: 10
encoding: {kind: dinov2, side: 112, layers: 3}
sizes: {width: 96, heads: 2, latents: 64, resampler_layers: 1, bridge_layers: 2}
start: matching
every_camera: false
scene_depth_m: 4

relocalisation:
  steps: 7000
  batch: 12
  rate: 1.5e-3
  muon_rate: 4.0e-3
  warmup_steps: 20
  final_rate: 0.4
  rotation_weight: 15
  flow_weight: 1.5
  overlap: [0.7, 0.62]
  extrinsic_noise_deg: 0
  extrinsic_noise_m: 0
odometry:
  steps: 5000
  batch: 6
  rigs: [2, 4]
  hops: [2, 4]
  backwards: 0.2
  rate: 7.0e-4
  muon_rate: 2.0e-3
  warmup_steps: 20
  final_rate: 0
  rotation_weight: 25
  flow_weight: 0.5
rig_stride: 3
