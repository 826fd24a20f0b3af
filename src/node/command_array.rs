//! The `Float64Array` in which commands reach JavaScript. A new one for each batch costs more than the batch does.

use napi::Env;
use napi::bindgen_prelude::{Float64Array, Float64ArraySlice, ToNapiValue, Unknown};

/// Its first number says where the commands after it end. JavaScript sets that to 0 once it has carried them out.
#[derive(Default)]
pub struct CommandArray(Option<Float64Array>);

impl CommandArray {
    /// The value is good until the caller returns to Node.
    pub fn fill(&mut self, env: &Env, numbers: &[f64]) -> napi::Result<Unknown<'static>> {
        let end = 1 + numbers.len();
        let array = match self.0.take().filter(|array| array.len() >= end && array[0] == 0.0) {
            Some(array) => self.0.insert(array),
            None => {
                let zeros = vec![0.0; end.next_power_of_two()];
                self.0.insert(Float64ArraySlice::copy_from(env, zeros)?.into_typed_array(env)?)
            }
        };
        // SAFETY: this is JavaScript's own thread, so nothing else uses the array meanwhile. Only the bridge ever
        // sees it, and that does not detach it.
        let slots = unsafe { array.as_mut() };
        slots[0] = end as f64;
        slots[1..end].copy_from_slice(numbers);
        // SAFETY: the array was made in `env`, which is in use on this thread.
        unsafe { Ok(Unknown::from_raw_unchecked(env.raw(), ToNapiValue::to_napi_value(env.raw(), array)?)) }
    }
}
