format: streamrig model
version: 1
sha256: ddbd97cec23b53245fec9838048153ae2edbc91477dba9aab765c9843872ac22
frontend_sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
encoding: {kind: dinov2, side: 112, layers: 3}
views: ''
sizes: {width: 96, heads: 2, latents: 64, resampler_layers: 1, bridge_layers: 2, recent_rigs: 0, old_latents: 4}
block_rigs: 3
rig_stride: 1
spacing_s: 0.3
max_gap_s: 0.6
hop_m: [0.207, 0.889]
reach_m: 1.823
min_contrast: 7.0
noise:
  floor: [0.001877, 0.000296, 0.043496, 0.002267, 0.004278, 0.000917]
  per_metre: [0.022345, 0.009173, 0.148327, 0.011271, 0.014373, 0.014072]
  per_radian: [0.120682, 0.005777, 0.371398, 0.020932, 0.153488, 0.011914]
  over_contrast: [0.006347, 0.000606, 0.165753, 0.005768, 0.005495, 0.002346]
  scale_sigma: 0.113
training:
  data: simulated walks only
  rigs: 11440
  validation_rigs: 2403
  validation_by_block_rigs:
    '2': {drift_percent: 12.4778, drift_deg_per_100m: 50.242, step_m: 0.0735, step_deg: 0.5805}
    '3': {drift_percent: 10.3338, drift_deg_per_100m: 39.8674, step_m: 0.0865, step_deg: 0.6971}
