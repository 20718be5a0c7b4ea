string topic
bool connected            # A publisher has been found, and the subscription matches its QoS.
float32 rate_hz           # From the images' stamps. 0 while the camera is silent.
float32 stamp_offset_ms   # This camera's stamps less those of the first that runs. Under 0.5 s, less whole periods.
uint64 received
uint64 lost               # Images that never came, by the gaps in the stamps.
uint64 missed             # Rigs that went on without this camera.
uint64 late               # Images that came after their rig had gone on.
