# The corpora of --download. A commit id determines every file of its corpus.
an4:
  url: https://github.com/cmusphinx/an4
  commit: b567d132f43304e70a2b2eca6077f22255311812
  megabytes: 60
  credit: Carnegie Mellon University
  license: free for any purpose, under the BSD-style terms of its LICENSE file
speechocean762:
  url: https://github.com/jimbozhang/speechocean762
  commit: 613968e3b0b789fc33936fb5eba1973176ba7d11
  megabytes: 500
  credit: Junbo Zhang and others (Interspeech 2021), also published as OpenSLR 101
  license: free for commercial and non-commercial use, as its README.md states
