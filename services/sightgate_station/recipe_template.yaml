# A Sightgate recipe: one line's settings for one product. Paths are relative to this file.
# To use a setting, remove the # before it. Then run `sightgate check` on this file.

line: $line
# On a line that runs several products, each has a file like this one. See docs/products.md.
#product: flange

# A folder that `sightgate train` wrote, or the id:HEX that `sightgate model put` printed.
# With none, every part is held, and people label it on the Collect page.
$model
# Only with no model and no cameras: the pictures that make up a part.
#views: [top, side]
# Views that show the same area, such as a photo and an X-ray. The review page keeps its zoom between them.
#aligned: [[top, side]]
# Where the line's next model looks. `sightgate regions` writes the file. See docs/frames.md.
#regions: regions.json

# From capture to decision. Set it to the part's travel time to the gate.
#deadline_seconds: 60
# An id that returns within this time is the same part. 0 if ids mean nothing, as when a camera reuses one file name.
#same_part_hours: 168

# --- Frames. Uploads over HTTP always work. See docs/station.md and docs/cameras.md.
$watch
# How a watched file's name gives its part and view.
#pattern: "{part}_{view}"
# The bits that the camera fills in a 16-bit frame.
#bit_depth: 12
# What is declared of every frame.
#metadata: {camera: A7}

# One camera for each view.
#cameras:
#  top:
#    genicam: Basler-22334455
#    features: {ExposureTime: 2000}
#  side:
#    rtsp: rtsp://192.0.2.20/stream1
#    username: sightgate
#    password: {env: CAMERA_PASSWORD}
# The PLC and HTTP can fire them. For a timer give every_seconds, and for a wire `input: Line1`.
#trigger: {within_seconds: 0.25}

# --- Outputs. This file is logged, so a secret is {env: NAME} or {file: PATH}. See docs/outputs.md.
#outputs:
#  opcua: {url: "opc.tcp://127.0.0.1:4840"}
#  mqtt:
#    url: mqtts://broker.example.com
#    username: sightgate
#    password: {env: MQTT_PASSWORD}
#  webhooks:
#    mes: {url: "https://mes.example.com/sightgate", secret: {env: MES_SECRET}}

# --- Risk: standard, high or assist. The default is the model's. See docs/training.md.
#risk: standard
# At high risk, nothing passes alone until the model's bound is this low, or an engineer accepts it.
#max_escape_rate: 0.01
#accepted_by: NAME

# --- People. See docs/review.md.
#criteria: Reject any scratch longer than 2 mm.
#reviewers: 1
# After this long, a held part goes to the engineers.
#review_minutes: 480
# The share of automatic decisions that a person checks, and the fewest in a shift.
#audit_rate: 0.01
#audit_minimum: 5
#shift_starts: [6, 14, 22]
#time_zone: UTC

# --- See docs/monitoring.md and docs/retraining.md.
#monitor: {actions: {frozen: hold}}
#retraining: {}
