//! Operators that only TorchScript files call, most of them from PyTorch 1.x.

use crate::lower::rules::make::copy::to;
use crate::lower::rules::nn::adaptive_pool::adaptive_avg_pool;
use crate::lower::rules::nn::arguments::per_axis;
use crate::lower::rules::nn::upsample::{new_sizes, upsample};
use crate::lower::rules::prelude::*;

/// The modes of `__interpolate` but for `area`, with the numbers of spatial axes that they take.
const MODES: [(&str, &[i64]); 5] = [
    ("nearest", &[1, 2, 3]),
    ("linear", &[1]),
    ("bilinear", &[2]),
    ("bicubic", &[2]),
    ("trilinear", &[3]),
];

rules!(
    /// Unlike `F.interpolate`, it works the scales out from the new sizes unless it is told not to.
    #[lowers("aten::__interpolate", "aten::__upsample", "aten::__upsample_nearest")]
    fn interpolate(
        x: Val,
        size: Vec<Dim>,
        scale_factor: Vec<f64>,
        mode: Option<Text>,
        align_corners: bool,
        recompute_scale_factor: Option<bool>,
    ) -> Result<Val> {
        let mode = mode.as_deref().unwrap_or("nearest");
        let spatial = x.rank() - 2;
        let takes = |mode| MODES.iter().any(|known| known.0 == mode && known.1.contains(&spatial));
        ensure!(
            takes(if mode == "area" { "nearest" } else { mode }),
            Unsupported,
            "the mode {mode:?} does not take {} axes",
            x.rank()
        );
        let scales = per_axis(&scale_factor, spatial);
        let sizes = new_sizes(&x.sizes_from(2), per_axis(&size, spatial), &scales)?;
        if mode == "area" {
            return Ok(adaptive_avg_pool(x, sizes, ["1d", "2d", "3d"][spatial as usize - 1]));
        }
        let scales = (recompute_scale_factor == Some(false)).then_some(scales);
        let name =
            MODES.iter().map(|known| known.0).find(|&known| known == mode).unwrap_or_default();
        upsample(x, sizes, align_corners, scales, None, None, None, None, name)
    }

    #[lowers("aten::__upsample_bilinear")]
    fn upsample_bilinear(x: Val, size: Vec<Dim>, scale_factor: Vec<f64>) -> Result<Val> {
        interpolate(x, size, scale_factor, Some("bilinear".into()), true, None)
    }

    #[lowers(
        "aten::_cast_Byte",
        "aten::_cast_Char",
        "aten::_cast_Short",
        "aten::_cast_Int",
        "aten::_cast_Long",
        "aten::_cast_Half",
        "aten::_cast_Float",
        "aten::_cast_Double"
    )]
    fn cast(x: Tensor, name: Called) -> Result<Tensor> {
        // In the order of their codes.
        let names = ["Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double"];
        let code = names.iter().take_while(|known| !name.ends_with(**known)).count();
        Ok(to(x, Some(ScalarType::from_c10(code as i64)?), None, false, None))
    }
);
