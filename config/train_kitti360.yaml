# The authors' recipe for KITTI-360, for 4 GPUs. `root` is the dataset's data_2d_raw.
#   torchrun --nproc-per-node 4 -m streamrig_ros.cli train config/train_kitti360.yaml -o kitti360 --set root=...
# The authors hold nothing out; we keep 5 % to choose the block length.
walks:
  - 2013_05_28_drive_0000_sync
  - 2013_05_28_drive_0002_sync
  - 2013_05_28_drive_0003_sync
  - 2013_05_28_drive_0004_sync
  - 2013_05_28_drive_0005_sync
  - 2013_05_28_drive_0006_sync
  - 2013_05_28_drive_0007_sync
hold_out: 0.05
max_gap_s: 0.5
min_run_s: 30
views: kitti360
# Stage I is a G2G file from feixue22/G2G on Hugging Face. The authors do not say which of them they took.
start: NCLT-Reloc.pth
odometry: {steps: 30000, batch: 4, rigs: [3, 12], hops: [1, 3]}
rig_stride: 3
precision: float32
