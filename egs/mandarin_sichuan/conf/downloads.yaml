# The corpora of --download. A commit id determines every file of its corpus.
dspspeech20:
  url: https://github.com/zhongyuchen/DSPSpeech-20
  commit: 8165959c2567190524898e8187021c8ffb19b262
  megabytes: 500
  credit: Zhongyu Chen and the recorded students
  license: MIT; see its LICENSE file
