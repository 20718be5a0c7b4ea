string topic
bool connected            # A publisher has been found, and the subscription matches its QoS.
float32 rate_hz           # From the images' stamps.
float32 stamp_offset_ms   # This camera's stamp less the last rig's. If it had no part in that, its newest stamp.
uint64 received
uint64 missed             # Rigs that went on without this camera.
uint64 late               # Images that came after their rig had gone on.
