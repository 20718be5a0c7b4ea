format: streamrig model
version: 1
sha256: 7b7451aec72e346e4a7b0c462435677d14b60caef5805220222521c15428c37a
frontend_sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
encoding: {kind: dinov2, side: 112, layers: 3}
views: ''
sizes: {width: 6, heads: 2, latents: 2, resampler_layers: 1, bridge_layers: 1, recent_rigs: 0, old_latents: 4}
block_rigs: 3
rig_stride: 1
spacing_s: 0.3
max_gap_s: 1.2
hop_m: [0.1, 4.5]
reach_m: 20
min_contrast: 1.0
noise:
  floor: [0.01, 0.01, 0.01, 0.0017453292519943296, 0.0017453292519943296, 0.0017453292519943296]
  per_metre: [0.05, 0.05, 0.05, 0.0, 0.0, 0.0]
  per_radian: [0.0, 0.0, 0.0, 0.05, 0.05, 0.05]
  over_contrast: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
  scale_sigma: 0.02
training: {data: 'none: its weights are random'}
