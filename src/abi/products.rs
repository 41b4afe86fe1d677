//! The names under which AMD sells its GPUs.
//!
//! They are from the processors in LLVM's `AMDGPUUsage.rst`, ROCm's `gpu-arch-specs.rst`, TheRock's list of
//! targets, and the tables of dGPUs and APUs in Linux's documentation, which give some Ryzens only by
//! series. A name that stands for two GPUs, such as Radeon 840M or RX 6750 GRE, is left out.

/// Ryzen and Radeon use some of the same numbers, so a model counts only within its line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Line {
    Graphics,
    Ryzen,
}

struct Products {
    gpu: &'static str,
    /// Instinct and Radeon models, in lower case and without `RX`. One without `XT`, `XTX` or `GRE`
    /// also stands for those.
    graphics: &'static str,
    /// The Ryzen processors that have this GPU in them.
    ryzen: &'static str,
}

const fn products(gpu: &'static str, graphics: &'static str, ryzen: &'static str) -> Products {
    Products { gpu, graphics, ryzen }
}

#[rustfmt::skip]
const TABLE: &[Products] = &[
    products("gfx900", "mi25 56 64", ""),
    products("gfx906", "mi50 mi60 vii", ""),
    products("gfx908", "mi100", ""),
    products("gfx90a", "mi200 mi210 mi250 mi250x", ""),
    products("gfx90c", "", "4700g 5600g 5700g"),
    products("gfx942", "mi300 mi300a mi300x mi308x mi325 mi325x", ""),
    products("gfx950", "mi350 mi350x mi355 mi355x", ""),
    products("gfx1010", "5600 5700 w5700", ""),
    products("gfx1012", "5300 5500 w5500", ""),
    products("gfx1030", "6800 6900 6950 w6800 v620", ""),
    products("gfx1031", "6700 6750xt 6700m 6800m", ""),
    products("gfx1032", "6600 6650 6600m w6600", ""),
    products("gfx1034", "6400 6500", ""),
    products("gfx1035", "660m 680m", "6800h 6800u 6900hx 7735hs"),
    products("gfx1100", "7900 w7800 w7900", ""),
    products("gfx1101", "7700 7800 w7700 v710", ""),
    products("gfx1102", "7600 7600m 7600s 7700s w7500 w7600", ""),
    products("gfx1103", "740m 760m 780m", "7840u 7840hs 7940hs 8600g 8700g 8840u 8845hs 8945hs"),
    products("gfx1150", "880m 890m", "365 370 375"),
    products("gfx1151", "8040s 8050s 8060s", "380 385 390 395"),
    products("gfx1152", "860m", "340 350"),
    products("gfx1200", "9060", ""),
    products("gfx1201", "9070 r9700", ""),
    products("gfx1250", "mi450 mi450x mi455x", ""),
];

/// Finds the GPU of a model such as `mi300x`, `rx7900xtx` or `780m`, which must be in lower case.
pub(super) fn gpu_of(model: &str, line: Line) -> Option<&'static str> {
    let model = model.replace('-', "");
    let model = ["rx", "hx"].iter().find_map(|prefix| model.strip_prefix(prefix)).unwrap_or(&model);
    let base =
        ["xtx", "xt", "gre"].iter().find_map(|suffix| model.strip_suffix(suffix)).unwrap_or(model);
    let has_model = |products: &&Products| {
        let models = if line == Line::Ryzen { products.ryzen } else { products.graphics };
        models.split_whitespace().any(|it| it == model || it == base)
    };
    TABLE.iter().find(has_model).map(|products| products.gpu)
}
