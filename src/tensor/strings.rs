//! The elements of string tensors. Each is the number of an entry in one table, which holds a text
//! only once. So strings move and compare as `u32` does.
//!
//! No operator makes a new string. Those of a model stay in the table for good, and those of a feed
//! stay for as long as their `Lease`.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{DType, Tensor};
use crate::error::{Result, error};

/// An entry with so many holders is never removed.
const FOR_GOOD: u32 = u32::MAX;

struct Entry {
    text: Rc<str>,
    holders: u32,
}

/// Number 0 is the empty string, so that zeroed memory is a valid tensor. It has no entry.
#[derive(Default)]
struct Table {
    entries: Vec<Entry>,
    numbers: FxHashMap<Rc<str>, u32>,
    vacant: Vec<u32>,
}

thread_local! {
    static TABLE: RefCell<Table> = RefCell::default();
}

impl Table {
    fn entry(&mut self, number: u32) -> Option<&mut Entry> {
        self.entries.get_mut(number.checked_sub(1)? as usize)
    }

    fn hold(&mut self, text: &str, holders: u32) -> u32 {
        if text.is_empty() {
            return 0;
        }
        let number = self.numbers.get(text).copied().unwrap_or_else(|| self.add(text.into()));
        if let Some(entry) = self.entry(number) {
            entry.holders = entry.holders.saturating_add(holders);
        }
        number
    }

    fn add(&mut self, text: Rc<str>) -> u32 {
        let entry = Entry { text: text.clone(), holders: 0 };
        let number = if let Some(number) = self.vacant.pop() {
            self.entries[number as usize - 1] = entry;
            number
        } else {
            self.entries.push(entry);
            self.entries.len() as u32
        };
        self.numbers.insert(text, number);
        number
    }

    fn release(&mut self, number: u32) {
        let Some(entry) = self.entry(number).filter(|entry| entry.holders != FOR_GOOD) else {
            return;
        };
        entry.holders -= 1;
        if entry.holders == 0 {
            let text = std::mem::take(&mut entry.text);
            self.numbers.remove(&text);
            self.vacant.push(number);
        }
    }
}

/// Keeps the strings of a run's feeds. It must outlive the run's outputs, which may hold them too.
#[derive(Default)]
pub struct Lease(Vec<u32>);

impl Lease {
    /// The tensor for which `Tensor::packed` gives these bytes.
    pub fn unpack(&mut self, mut bytes: &[u8], dims: &[usize]) -> Result<Tensor> {
        let start = self.0.len();
        while let Some((length, rest)) = bytes.split_first_chunk() {
            let parts = rest.split_at_checked(u32::from_le_bytes(*length) as usize);
            let (text, rest) = parts.ok_or_else(|| error!(InvalidInput, "a string is cut off"))?;
            let text = String::from_utf8_lossy(text);
            self.0.push(TABLE.with_borrow_mut(|table| table.hold(&text, 1)));
            bytes = rest;
        }
        of_numbers(&self.0[start..]).reshaped(dims)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        TABLE.with_borrow_mut(|table| self.0.iter().for_each(|&number| table.release(number)));
    }
}

fn of_numbers(numbers: &[u32]) -> Tensor {
    Tensor { dtype: DType::Str, ..Tensor::vector::<i32>(bytemuck::cast_slice(numbers)) }
}

impl Tensor {
    /// A vector of strings that belong to a model.
    pub fn of_strings(texts: &[String]) -> Tensor {
        let hold = |text: &String| TABLE.with_borrow_mut(|table| table.hold(text, FOR_GOOD));
        of_numbers(&texts.iter().map(hold).collect::<Vec<_>>())
    }

    /// The elements of a string tensor.
    pub fn to_strings(&self) -> Vec<String> {
        let text = |&number: &u32| {
            TABLE.with_borrow_mut(|table| table.entry(number).map(|entry| (*entry.text).to_owned()))
        };
        self.as_slice().iter().map(|number| text(number).unwrap_or_default()).collect()
    }

    /// Each string as UTF-8, after its length in bytes as a little-endian `u32`.
    pub(super) fn packed_strings(&self) -> Result<Tensor> {
        let text = |&number: &u32| {
            TABLE.with_borrow_mut(|table| table.entry(number).map(|entry| entry.text.clone()))
        };
        let texts = || self.as_slice().iter().map(|number| text(number).unwrap_or_default());
        let size = texts().fold(0, |size: usize, text| size.saturating_add(4 + text.len()));
        let mut packed = Tensor::zeros(DType::U8, &[size])?;
        let mut rest = packed.as_mut_slice::<u8>();
        for text in texts() {
            let (own, after) = rest.split_at_mut(4 + text.len());
            own[..4].copy_from_slice(&(text.len() as u32).to_le_bytes());
            own[4..].copy_from_slice(text.as_bytes());
            rest = after;
        }
        Ok(packed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fed(lease: &mut Lease, text: &str) -> Tensor {
        let bytes = [&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
        lease.unpack(&bytes, &[1]).unwrap()
    }

    #[test]
    fn the_table_forgets_fed_strings_and_keeps_those_of_models() {
        let label = Tensor::of_strings(&["cat".into()]);
        let mut longer = Lease::default();
        let held = fed(&mut longer, "dog");
        for round in 0..1000 {
            let mut lease = Lease::default();
            assert_eq!(fed(&mut lease, "cat"), label);
            assert_eq!(fed(&mut lease, "dog"), held);
            let text = format!("new {round}");
            assert_eq!(fed(&mut lease, &text).to_strings(), [text]);
        }
        assert_eq!([label.to_strings(), held.to_strings()], [["cat"], ["dog"]]);
        assert_eq!(TABLE.with_borrow(|table| (table.entries.len(), table.numbers.len())), (3, 2));
    }
}
