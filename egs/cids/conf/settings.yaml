# docs/settings.md lists every setting; README.md gives the reasons for these.
system: dtsv
features:
  kind: mfcc        # or lpcc
  num_ceps: 17
pipeline:           # c1-c16, their deltas and the energy's delta: 33 dimensions
  delta_order: 1
  drop_energy: true
speaker_gmm:
  variance_floor: 0.1
ubm:                # The pooled model.
  variance_floor: 0.01
training:
  calibrate: false  # The paper's methods bring their own thresholds.
protocol:
  enroll_seconds: 21
  test_seconds: 1.1
  choose_sizes: true  # If false, set speaker_gmm.components and ubm.components.
