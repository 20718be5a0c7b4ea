# The authors' recipe for NCLT, for 4 GPUs. `root` holds a folder for each date.
#   torchrun --nproc-per-node 4 -m streamrig_ros.cli train config/train_nclt.yaml -o nclt --set root=/data/nclt
# The authors hold nothing out; we keep 5 % to choose the block length. The features take about 400 GB.
walks:
  # groundtruth_authors has their order of the Euler angles. For NCLT's own, use groundtruth.
  - &date {path: "2012-01-08", labels: groundtruth_authors}
  - {<<: *date, path: "2012-02-02"}
  - {<<: *date, path: "2012-02-04"}
  - {<<: *date, path: "2012-03-17"}
  - {<<: *date, path: "2012-05-26"}
  - {<<: *date, path: "2012-10-28"}
  - {<<: *date, path: "2012-11-17"}
  - {<<: *date, path: "2013-04-05"}
hold_out: 0.05
max_gap_s: 0.4
min_run_s: 30
views: nclt
# Stage I is a G2G file from feixue22/G2G on Hugging Face. The authors do not say which of them they took.
start: NCLT-Reloc.pth
odometry: {steps: 36000, batch: 4, rigs: [6, 48], hops: [1, 6]}
rig_stride: 3
precision: float32
