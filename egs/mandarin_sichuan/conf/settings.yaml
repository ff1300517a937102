# docs/settings.md lists every setting; README.md gives the reasons for these.
system: cohort      # or tnorm: the one that the paper's tables show
features:
  num_mel_bins: 40
  num_ceps: 20
pipeline:
  delta_order: 1
  drop_energy: true
speaker_gmm:
  components: 64
cohort:
  closest: 5
ubm:                # For MAP adaptation, from the cohort's speech.
  components: 64
  variance_floor: 0.01
map:
  relevance: 16
training:
  calibrate: false
protocol:
  draws: 5
  mixed_seconds: auto
