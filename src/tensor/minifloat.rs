//! The floats of eight bits and fewer, which ONNX has for storage only.

use super::DType;

#[derive(Clone, Copy)]
pub struct Minifloat {
    fraction_bits: u32,
    bias: i32,
    /// This is the mask of the sign bit.
    sign: u8,
    /// This is the code of the greatest finite value. Any above it is infinite or NaN.
    greatest: u8,
    infinity: Option<u8>,
    nan: u8,
}

impl Minifloat {
    pub fn of(dtype: DType) -> Option<Minifloat> {
        let (fraction_bits, bias, greatest, nan) = match dtype {
            DType::F8E4M3FN => (3, 7, 0x7e, 0x7f),
            DType::F8E5M2 => (2, 15, 0x7b, 0x7f),
            // These two spend the code of minus zero on their one NaN.
            DType::F8E4M3FNUZ => (3, 8, 0x7f, 0x80),
            DType::F8E5M2FNUZ => (2, 16, 0x7f, 0x80),
            // It has no NaN, and ONNX casts one to minus zero.
            DType::F4E2M1 => (1, 1, 0x07, 0x08),
            _ => return None,
        };
        let sign = 1 << (dtype.bits() - 1);
        let infinity = (dtype == DType::F8E5M2).then_some(0x7c);
        Some(Minifloat { fraction_bits, bias, sign, greatest, infinity, nan })
    }

    fn has_one_zero(self) -> bool {
        self.nan == 0x80
    }

    pub fn max_value(self) -> f64 {
        self.decode(self.greatest)
    }

    pub fn decode(self, code: u8) -> f64 {
        let fields = code & (self.sign - 1);
        let exponent = i32::from(fields >> self.fraction_bits);
        let fraction = fields & ((1 << self.fraction_bits) - 1);
        let steps = fraction | u8::from(exponent > 0) << self.fraction_bits;
        let magnitude = match fields {
            _ if Some(fields) == self.infinity => f64::INFINITY,
            _ if fields > self.greatest || (self.has_one_zero() && code == self.nan) => f64::NAN,
            _ => libm::ldexp(steps.into(), exponent.max(1) - self.bias - self.fraction_bits as i32),
        };
        if code & self.sign == 0 { magnitude } else { -magnitude }
    }

    /// Rounds to the nearest value, and to the even one of two. Beyond the greatest it `saturates`,
    /// or else gives an infinity or NaN.
    pub fn encode(self, value: f64, saturates: bool) -> u8 {
        let sign = if value.is_sign_negative() { self.sign } else { 0 };
        if value.is_nan() {
            return self.nan | sign;
        }
        let magnitude = value.abs().min(2.0 * self.max_value());
        let exponent = libm::ilogb(magnitude).max(1 - self.bias);
        let steps = libm::ldexp(magnitude, self.fraction_bits as i32 - exponent).round_ties_even();
        // The leading one of `steps` adds to the exponent, as does a carry.
        let fields = ((exponent + self.bias - 1) << self.fraction_bits) + steps as i32;
        match u8::try_from(fields).ok().filter(|&fields| fields <= self.greatest) {
            Some(0) if self.has_one_zero() => 0,
            Some(fields) => fields | sign,
            None if saturates || self.sign < 0x80 => self.greatest | sign,
            None => self.infinity.unwrap_or(self.nan) | sign,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::DType::*;

    #[test]
    fn every_code_survives_and_the_limits_are_those_of_onnx() {
        let limits = [(F8E4M3FN, 448.0), (F8E4M3FNUZ, 240.0), (F8E5M2, 57344.0), (F4E2M1, 6.0)];
        for (dtype, greatest) in limits.into_iter().chain([(F8E5M2FNUZ, 57344.0)]) {
            let format = Minifloat::of(dtype).unwrap();
            assert_eq!(format.decode(format.encode(1e9, true)), greatest);
            for code in 0..=(255u8 >> (8 - dtype.bits())) {
                let value = format.decode(code);
                assert!(value.is_nan() || format.encode(value, false) == code, "{dtype} {code}");
            }
        }
        let format = Minifloat::of(F8E4M3FN).unwrap();
        let rounded = [17.0, 19.0, 464.0, 465.0].map(|x| format.decode(format.encode(x, false)));
        assert_eq!(rounded[..3], [16.0, 20.0, 448.0]);
        assert!(rounded[3].is_nan());
    }
}
