import suite from './suite.js'

suite({ test, expect, timers: vi, load: async () => (await import('pooled-download')).default })
