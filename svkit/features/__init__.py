"""Signal processing from waveforms to feature matrices: arrays in, arrays out."""
