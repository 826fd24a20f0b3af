require('./suite.js')({ test, expect, timers: jest, load: () => require('pooled-download') })
