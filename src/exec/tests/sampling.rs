//! GridSample and RoiAlign against the reference.

use super::{check_on, compare_with_reference, graph_of, random};
use crate::build::{Val, emit};
use crate::graph::{Op, attrs};
use crate::tensor::Tensor;

#[test]
fn grids_are_sampled_in_every_mode() {
    let shapes: [(&[usize], &[usize]); 4] = [
        (&[2, 3, 7, 9], &[2, 23, 25, 2]),
        (&[1, 2, 1, 4], &[1, 3, 3, 2]),
        (&[2, 2, 3, 4, 5], &[2, 3, 2, 7, 3]),
        (&[1, 2, 6], &[1, 11, 1]),
    ];
    for (image, grid) in shapes {
        let mut grid = random(grid, 2);
        let coordinates = grid.as_mut_slice::<f32>();
        coordinates.iter_mut().for_each(|coordinate| *coordinate *= 3.0);
        coordinates[..5].copy_from_slice(&[-1.0, 1.0, f32::NAN, 0.25, f32::INFINITY]);
        let inputs = [random(image, 1), grid];
        for padding in ["zeros", "border", "reflection"] {
            for (mode, corners) in [("linear", 0i64), ("linear", 1), ("nearest", 0), ("nearest", 1)]
            {
                let attrs = attrs!(mode = mode, padding_mode = padding, align_corners = corners);
                check_on("GridSample", &inputs, |x| vec![emit(Op::GridSample, attrs, x)]);
            }
        }
    }
}

#[test]
fn an_infinite_pixel_does_not_reach_points_outside_the_image() {
    let image = Tensor::scalar(f32::INFINITY).broadcast_to(&[1, 1, 2, 2]).unwrap();
    let grid = Tensor::vector(&[-3.2f32, 0.1, 0.1, 4.3]).reshaped(&[1, 1, 2, 2]).unwrap();
    let inputs = [image, grid];
    let graph = graph_of(&inputs, |x| vec![emit(Op::GridSample, attrs!(), x)]);
    compare_with_reference(&graph, &inputs);
}

#[test]
fn regions_are_averaged_over_whole_pixels() {
    let corners = [
        [1.0f32, 2.0, 7.5, 6.0],
        [-4.0, -3.0, 15.0, 20.0],
        [3.0, 3.0, 3.0, 3.0],
        [6.0, 5.0, 2.0, 1.0],
    ];
    let regions = Tensor::vector(corners.as_flattened()).reshaped(&[4, 4]).unwrap();
    let inputs = [random(&[2, 7, 9, 11], 1), regions];
    for mode in ["half_pixel", "output_half_pixel"] {
        for ratio in [0i64, 2, 20] {
            let attrs = attrs!(
                coordinate_transformation_mode = mode,
                sampling_ratio = ratio,
                output_height = 2i64,
                output_width = 3i64
            );
            check_on("rearrange average RoiAlign rearrange", &inputs, |x| {
                vec![emit(Op::RoiAlign, attrs, &[x[0], x[1], Val::ints(&[1, 0, 0, 1])])]
            });
        }
    }
}
