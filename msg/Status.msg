# Sent after every rig, and four times a second while active. The stamp is that of the last rig that was finished.
std_msgs/Header header

uint8 TRACKING=0
uint8 LOST=1              # The pose is carried on from the last twist, then held. Or rigs have stopped coming.
uint8 UNSCALED=2          # Moving with no scale: Odometry and TF are withheld, unless allow_unscaled is set.
uint8 WAITING=3           # No rig has been tracked yet.
uint8 state
bool scale_measured       # A length has been measured in metres. A rig that has not moved yet may have none.
string problem            # What is wrong, and what to do about it. Empty if all is well.

string estimator
bool needs_every_rig      # A dropped rig is an error, so a replayer must wait for each.
bool busy                 # Rigs are queued or being tracked, and nothing is missing for that.

uint64 rigs               # Rigs that the pipeline has taken.
uint64 dropped_rigs
uint64 breaks             # Times that tracking started afresh.
uint64 late_results       # Times that the estimator's slow work missed its rig.
float32 estimator_ms      # For the last rig.
float32 latency_ms        # For the last rig, from when it was complete to when its pose was sent.

CameraStatus[] cameras
