// Written in the manner of the exercise's own file, to try its runner.
const pooledDownload = require('.')

it('downloads and closes, under fake timers too', async () => {
  jest.useFakeTimers()
  const close = jest.fn()
  const save = jest.fn()
  await pooledDownload(async () => ({ download: async (url) => `of ${url}`, close }), save, ['a', 'b', 'c'], 2)
  expect(save).toHaveBeenCalledWith('of c', 'c')
  expect(close).toHaveBeenCalledTimes(2)
})

it('rejects in lower case', async () => {
  const call = pooledDownload(() => Promise.reject(new Error('full')), jest.fn(), ['a'], 1)
  await expect(call).rejects.toThrow('connection failed')
  await expect(call).rejects.toBeInstanceOf(Error)
})
