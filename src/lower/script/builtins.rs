//! The operators that the interpreter evaluates itself: Python's, and questions about a tensor.

use std::rc::Rc;

use super::heap::{Kind, NONE, Object};
use super::machine::Machine;
use super::varying::Varying;
use super::{collections, numbers, text};
use crate::build::{Builder, Operand, Val, note_results, set_origin};
use crate::error::{Code, Result, bail, ensure};
use crate::graph::Dim;
use crate::lower::param::{parts_of, scalar};
use crate::lower::registry::known;
use crate::lower::tensor::Tensor;
use crate::lower::value::{Scalar, Value};
use crate::tensor::DType;
use crate::torch::ScalarType;

/// These give their first argument.
const UNCHANGED: &str = "prim::unchecked_unwrap_optional aten::_unwrap_optional aten::wait \
                         prim::data aten::cpu aten::cuda";
/// These leave no trace.
const IGNORED: &str =
    "aten::warn aten::print prim::Print aten::set_grad_enabled prim::AddStatValue";
/// A conversion is for inference, on plain tensors in main memory.
const FALSE: &str = "aten::is_grad_enabled aten::is_autocast_enabled \
                     aten::is_autocast_cpu_enabled prim::requires_grad prim::is_cuda \
                     prim::is_nested prim::is_sparse prim::is_sparse_csr prim::is_mkldnn \
                     prim::is_meta prim::is_mps prim::is_xpu prim::is_vulkan \
                     aten::has_torch_function";
const OTHERS: &str = "aten::__is__ aten::__isnot__ prim::RaiseException aten::device prim::device \
                      prim::type prim::dtype prim::layout prim::is_cpu prim::is_quantized \
                      prim::shape aten::dim aten::len aten::tolist prim::NumToTensor \
                      prim::ConstantChunk prim::If prim::Loop prim::ListConstruct aten::as_tensor \
                      aten::is_floating_point aten::is_complex";

fn is_in(names: &str, name: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

/// The operators that need no rule, at least for arguments other than tensors.
pub fn names() -> impl Iterator<Item = &'static str> {
    [UNCHANGED, IGNORED, FALSE, OTHERS, collections::NAMES, numbers::NAMES, text::NAMES]
        .into_iter()
        .flat_map(|names| names.split(' '))
}

impl Machine<'_> {
    pub fn operator(
        &mut self,
        name: &str,
        operands: &[Object],
        keywords: &[String],
    ) -> Result<Object> {
        let origin = Rc::new(self.origin(name));
        let site = origin.sites[0];
        let outer = set_origin(origin);
        let builtin = self.builtin(name, operands).transpose();
        let result = builtin.unwrap_or_else(|| self.tensor_operator(name, operands, keywords));
        if let Ok(Object::Leaf(value @ Value::Tensor(_))) = &result {
            note_results(vec![value.fact()]);
        }
        if let Ok(object) = &result
            && self.cuts.is_wanted(site)
            && Builder::is_at_top()
        {
            self.cuts.pass(site, &|_| self.heap.value(object))?;
        }
        set_origin(outer);
        Builder::check().and(result).map_err(|error| error.at(name))
    }

    fn builtin(&mut self, name: &str, operands: &[Object]) -> Result<Option<Object>> {
        if is_in(IGNORED, name) {
            return Ok(Some(NONE));
        } else if let Some(unusable) =
            operands.iter().find(|operand| matches!(operand, Object::Unknown(_) | Object::Unset))
        {
            return Err(unusable.unexpected(""));
        } else if let [Object::Leaf(Value::Tensor(x))] = operands
            && x.entries().is_some()
            && is_in("prim::is_sparse prim::is_sparse_csr prim::layout", name)
        {
            bail!(Unsupported, "the layout of a sparse tensor is not known");
        } else if is_in(FALSE, name) {
            return Ok(Some(false.into()));
        }
        let short = name.strip_prefix("aten::").or(name.strip_prefix("prim::")).unwrap_or_default();
        let text = |text: &str| Object::Leaf(Value::Text(text.into()));
        Ok(Some(match (short, operands) {
            (_, [first, ..]) if is_in(UNCHANGED, name) => first.clone(),
            ("__is__" | "__isnot__", [a, b]) => {
                let is_computed =
                    |x: &Object| matches!(x, Object::Leaf(Value::Scalar(Scalar::Computed(_))));
                if operands.iter().any(is_computed) && !operands.iter().any(|x| x.is(&NONE)) {
                    return self.builtin(
                        if short == "__is__" { "aten::eq" } else { "aten::ne" },
                        operands,
                    );
                }
                (a.is(b) == (short == "__is__")).into()
            }
            ("RaiseException", [message, ..]) => return Err(self.raise(&self.message_of(message))),
            ("device", [Object::Leaf(Value::Text(_))]) => operands[0].clone(),
            ("device", [Object::Leaf(Value::Text(kind)), index]) => {
                text(&format!("{kind}:{}", self.fixed(index)?))
            }
            ("type", [Object::Leaf(Value::Text(device))]) => {
                text(device.split(':').next().unwrap_or_default())
            }
            ("device", [_]) => text("cpu"),
            ("format" | "str" | "join", _) | (_, [Object::Leaf(Value::Text(_)), ..]) => {
                return self.text_operator(short, operands);
            }
            // The saved code leaves out the conversion of a tensor to a number.
            ("min" | "max", [a @ Object::Leaf(_), b]) if name.starts_with("prim::") => {
                let [a, b] = [a, b].map(|operand| scalar(&self.heap.value(operand)?));
                apply(&format!("builtins::{short}"), &[a?, b?])?.into()
            }
            ("dict", []) => self.dict(&[])?,
            (_, [first @ Object::Ref(id), rest @ ..]) => {
                return match self.heap.containers[*id].kind {
                    Kind::List | Kind::Tuple => self.list_operator(short, first, rest),
                    _ => self.dict_operator(short, first, rest),
                };
            }
            ("mul", [count @ Object::Leaf(Value::Scalar(_)), list @ Object::Ref(_)]) => {
                return self.list_operator(short, list, std::slice::from_ref(count));
            }
            ("eq" | "ne", [a, b]) if a.is(&NONE) || b.is(&NONE) => {
                (a.is(b) == (short == "eq")).into()
            }
            (_, [first @ Object::Leaf(Value::Tensor(x))]) => {
                return self.heap.value(first).and_then(|_| self.query(short, x));
            }
            _ => {
                let number = |operand: &Object| {
                    if let Object::Leaf(Value::Scalar(number)) = operand {
                        Some(*number)
                    } else {
                        None
                    }
                };
                let Some(all) = operands.iter().map(number).collect::<Option<Vec<_>>>() else {
                    return Ok(None);
                };
                return Ok(numbers::evaluate(short, &all)?.map(|result| self.heap.object(result)));
            }
        }))
    }

    fn query(&mut self, name: &str, x: &Tensor) -> Result<Option<Object>> {
        let value = match name {
            "dim" => Value::int(x.shape().len() as i64),
            "len" => Value::Scalar(Scalar::Int(x.form().size(0))),
            "shape" => Value::one_or_all(&x.shape(), None),
            "dtype" => Value::int(x.dtype_code()),
            "is_quantized" => Value::Scalar(Scalar::Bool(x.grid().is_some())),
            "is_complex" => Value::Scalar(Scalar::Bool(x.scalar_type().complex)),
            "is_floating_point" => Value::Scalar(Scalar::Bool(
                x.scalar_type().dtype.is_float() && !x.scalar_type().complex && x.grid().is_none(),
            )),
            "layout" => Value::int(0),
            "is_cpu" => Value::Scalar(Scalar::Bool(true)),
            "int" | "float" | "bool" | "Int" | "Float" | "Bool" | "IntImplicit"
            | "FloatImplicit" | "ScalarImplicit" => {
                let only = parts_of(&Value::Tensor(x.clone()))?;
                ensure!(only.im.is_none(), Unsupported, "a complex tensor is not supported");
                let number = Scalar::of(only.re);
                numbers::evaluate(name.trim_end_matches("Implicit"), &[number])?
                    .unwrap_or(Value::Scalar(number))
            }
            "tolist" if !x.scalar_type().complex => {
                return self.nested_list(x.parts().re).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some(self.heap.object(value)))
    }

    fn nested_list(&mut self, x: Val) -> Result<Object> {
        let Some(&length) = x.shape().first() else { return Ok(Scalar::of(x).into()) };
        let Some(length) = length.fixed() else {
            ensure!(x.rank() == 1, Undecided, "it needs a vector, or a tensor of fixed shape");
            let mut list = Varying::pieces(x.cast(Scalar::of(x.scalar(0)).dtype()), 0, None)?;
            list.common.is_number = true;
            return Ok(self.heap.add(list.into_container()));
        };
        self.heap.spend(usize::try_from(length).unwrap_or(usize::MAX).saturating_mul(8))?;
        let items = (0..length)
            .map(|position| self.nested_list(x.select(0, position)))
            .collect::<Result<_>>()?;
        Ok(self.heap.list(items))
    }

    fn tensor_operator(
        &mut self,
        name: &str,
        operands: &[Object],
        keywords: &[String],
    ) -> Result<Object> {
        if let Some(size) = self.size_arithmetic(name, operands)? {
            return Ok(Object::Leaf(Value::Tensor(Tensor::new(size.to_val(DType::I64)))));
        }
        let name = match (name, operands) {
            ("prim::ConstantChunk", _) => "aten::chunk",
            ("aten::as_tensor", [Object::Leaf(Value::Tensor(_)), ..]) => "aten::to",
            ("aten::as_tensor", _) => "aten::tensor",
            _ => name,
        };
        let result = self.dispatch(name, operands, keywords);
        match (Builder::check().and(result), name, operands) {
            (Ok(result), ..) => Ok(self.heap.object(result)),
            (
                Err(error),
                "aten::unbind" | "aten::split",
                [Object::Leaf(Value::Tensor(x)), rest @ ..],
            ) if matches!(error.code(), Code::Unsupported | Code::Undecided)
                && !x.scalar_type().complex =>
            {
                let mut numbers =
                    rest.iter().map(|operand| self.integer(operand).map_err(|_| error.clone()));
                let size = if name == "aten::split" { numbers.next().transpose()? } else { None };
                let Some(axis) = numbers.next().transpose()?.map_or(Some(0), Dim::fixed) else {
                    return Err(error);
                };
                self.heap.value(&operands[0])?;
                self.heap.aliases.freeze(super::aliases::Identity::tensor(x));
                Ok(self.heap.add(Varying::pieces(x.parts().re, axis, size)?.into_container()))
            }
            (Err(error), ..) => Err(error),
        }
    }

    /// A trace computes with sizes as tensors. Dividing them as sizes keeps the result a formula.
    fn size_arithmetic(&self, name: &str, operands: &[Object]) -> Result<Option<Dim>> {
        let (a, b) = match (name, operands) {
            ("aten::floor_divide" | "aten::remainder", [a, b])
            | ("aten::div", [a, b, Object::Leaf(Value::Text(_))]) => (a, b),
            _ => return Ok(None),
        };
        let size = |operand: &Object, least: i64| {
            let value = self.heap.value(operand).ok()?;
            let x = parts_of(&value)
                .ok()
                .filter(|x| x.scalar_type() == ScalarType::real(DType::I64) && x.re.rank() == 0)?
                .re;
            x.with_fact(|fact| fact.elements()?.pop())
                .filter(|size| size.is_at_least(least) == Some(true))
        };
        Ok(size(a, 0)
            .zip(size(b, 1))
            .map(|(a, b)| if name == "aten::remainder" { a.modulo(b) } else { a.floor_div(b) }))
    }

    pub fn integer(&self, object: &Object) -> Result<Dim> {
        match scalar(&self.heap.value(object)?)? {
            Scalar::Int(dim) => Ok(dim),
            _ => Err(object.unexpected("an integer")),
        }
    }

    pub fn fixed(&self, object: &Object) -> Result<i64> {
        let Some(number) = self.integer(object)?.fixed() else {
            bail!(Undecided, "it needs an integer that does not depend on the input")
        };
        Ok(number)
    }
}

/// Calls a rule that has no schema, such as `operator::add`, on numbers.
pub fn apply(rule: &str, numbers: &[Scalar]) -> Result<Scalar> {
    scalar(&known(rule)?.call(numbers.iter().map(|&number| ("", Value::Scalar(number))).collect())?)
}
