# For the systems that read stored features: gmm-ubm, ivector, csv, dtsv, cohort and tnorm.
# default and accurate have their own front end. docs/settings.md lists every setting.
features:
  num_mel_bins: 40
  num_ceps: 20
pipeline:
  delta_order: 2
