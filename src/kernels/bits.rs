//! Packing of elements of two or four bits into bytes, lowest bits first.

/// Gives each element a byte. A signed one keeps its value.
pub fn unpack_bits(packed: &[u8], bits: u32, is_signed: bool, out: &mut [u8]) {
    match bits {
        4 => unpack::<2>(packed, is_signed, out),
        _ => unpack::<4>(packed, is_signed, out),
    }
}

fn unpack<const PER_BYTE: usize>(packed: &[u8], is_signed: bool, out: &mut [u8]) {
    let bits = 8 / PER_BYTE;
    let sign = u8::from(is_signed) << (bits - 1);
    let elements = |byte: u8| -> [u8; PER_BYTE] {
        std::array::from_fn(|at| {
            ((byte >> (at * bits) & ((1 << bits) - 1)) ^ sign).wrapping_sub(sign)
        })
    };
    let (whole, rest) = out.as_chunks_mut::<PER_BYTE>();
    whole.iter_mut().zip(packed).for_each(|(out, &byte)| *out = elements(byte));
    if let Some(&last) = packed.get(whole.len()) {
        rest.copy_from_slice(&elements(last)[..rest.len()]);
    }
}

pub fn pack_bits(elements: &[u8], bits: u32, out: &mut [u8]) {
    let mask = (1 << bits) - 1;
    for (out, own) in out.iter_mut().zip(elements.chunks(8 / bits as usize)) {
        *out = own.iter().rfold(0, |byte, element| byte << bits | element & mask);
    }
}

pub fn subtract_from_bytes(bytes: &mut [u8], amount: u8) {
    bytes.iter_mut().for_each(|byte| *byte = byte.wrapping_sub(amount));
}
