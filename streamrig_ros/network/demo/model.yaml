format: streamrig model
version: 1
sha256: 75baab85a11068fe51c72a512f9747b5a83555112991dc86b1188ecea953da58
frontend_sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
encoding: {kind: dinov2, side: 112, layers: 3}
views: ''
sizes: {width: 96, heads: 2, latents: 64, resampler_layers: 1, bridge_layers: 2, recent_rigs: 0, old_latents: 4}
block_rigs: 3
rig_stride: 1
spacing_s: 0.3
max_gap_s: 0.6
hop_m: [0.165, 0.461]
reach_m: 1.41
min_contrast: 0.71
noise:
  floor: [0.000512, 0.000341, 0.023071, 0.0004, 0.001444, 0.000327]
  per_metre: [0.012341, 0.006744, 0.047534, 0.004039, 0.009486, 0.004876]
  per_radian: [0.054566, 0.004471, 0.104655, 0.012586, 0.038442, 0.012108]
  over_contrast: [0.001487, 0.000188, 0.038074, 0.001887, 0.0035, 0.002643]
  scale_sigma: 0.0525
training:
  data: simulated walks only
  rigs: 40320
  validation_rigs: 2403
  validation_by_block_rigs:
    '2': {drift_percent: 4.5674, drift_deg_per_100m: 15.8854, step_m: 0.0283, step_deg: 0.2526}
    '3': {drift_percent: 4.0646, drift_deg_per_100m: 13.3673, step_m: 0.0338, step_deg: 0.2687}
    '4': {drift_percent: 4.2541, drift_deg_per_100m: 13.6867, step_m: 0.0418, step_deg: 0.3076}
