//! The names under which AMD sells its GPUs, and those of their chips.
//!
//! They are from the processors in LLVM's `AMDGPUUsage.rst`, ROCm's `gpu-arch-specs.rst`, TheRock's list of
//! targets, the PCI ID list, and the tables of dGPUs and APUs in Linux's documentation, which give some
//! Ryzens only by series. A name that stands for two GPUs, such as Radeon 840M or RX 6750 GRE, is left out.

/// Ryzen and Radeon use some of the same numbers, so a model counts only within its line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Line {
    Graphics,
    Ryzen,
}

/// Each list has commas between its names.
struct Products {
    gpu: &'static str,
    /// The code names of its chips, as `lspci` and the driver print them.
    chips: &'static str,
    /// Instinct and Radeon models. One without `XT`, `XTX` or `GRE` also stands for those.
    graphics: &'static str,
    /// The Ryzen processors that have this GPU in them.
    ryzen: &'static str,
}

const fn products(
    gpu: &'static str,
    chips: &'static str,
    graphics: &'static str,
    ryzen: &'static str,
) -> Products {
    Products { gpu, chips, graphics, ryzen }
}

#[rustfmt::skip]
const TABLE: &[Products] = &[
    products("gfx803", "Fiji, Ellesmere, Baffin, Polaris 10, Polaris 11, Polaris 20", "RX 470, RX 480, RX 570, RX 580, RX 590", ""),
    products("gfx900", "Vega 10", "MI25, Vega 56, Vega 64", ""),
    products("gfx902", "Raven, Picasso", "", ""),
    products("gfx906", "Vega 20", "MI50, MI60, Radeon VII", ""),
    products("gfx908", "Arcturus", "MI100", ""),
    products("gfx90a", "Aldebaran", "MI200, MI210, MI250, MI250X", ""),
    products("gfx90c", "Renoir, Lucienne, Cezanne, Barcelo", "", "4700G, 5600G, 5700G"),
    products("gfx942", "Aqua Vanjaram", "MI300, MI300A, MI300X, MI308X, MI325, MI325X", ""),
    products("gfx950", "", "MI350, MI350X, MI355, MI355X", ""),
    products("gfx1010", "Navi 10", "RX 5600, RX 5700, W5700", ""),
    products("gfx1011", "Navi 12", "V520", ""),
    products("gfx1012", "Navi 14", "RX 5300, RX 5500, W5500", ""),
    products("gfx1013", "Cyan Skillfish", "BC-250", ""),
    products("gfx1030", "Navi 21, Sienna Cichlid", "RX 6800, RX 6900, RX 6950, W6800, V620", ""),
    products("gfx1031", "Navi 22, Navy Flounder", "RX 6700, RX 6750 XT, RX 6700M, RX 6800M", ""),
    products("gfx1032", "Navi 23, Dimgrey Cavefish", "RX 6600, RX 6650, RX 6600M, W6600", ""),
    products("gfx1033", "Van Gogh, Steam Deck", "", ""),
    products("gfx1034", "Navi 24, Beige Goby", "RX 6400, RX 6500", ""),
    products("gfx1035", "Rembrandt, Yellow Carp", "Radeon 660M, Radeon 680M", "6800H, 6800U, 6900HX, 7735HS"),
    products("gfx1036", "Raphael, Granite Ridge", "", ""),
    products("gfx1100", "Navi 31", "RX 7900, RX 7900M, W7800, W7900", ""),
    products("gfx1101", "Navi 32", "RX 7700, RX 7800, W7700, V710", ""),
    products("gfx1102", "Navi 33", "RX 7600, RX 7600M, RX 7600S, RX 7700S, W7500, W7600", ""),
    products("gfx1103", "Phoenix, Phoenix 1, Phoenix 2, Phoenix 3, Hawk Point, Hawk Point 1, Hawk Point 2", "Radeon 740M, Radeon 760M, Radeon 780M", "7840U, 7840HS, 7940HS, 8600G, 8700G, 8840U, 8845HS, 8945HS"),
    products("gfx1150", "Strix, Strix Point", "Radeon 880M, Radeon 890M", "365, 370, 375"),
    products("gfx1151", "Strix Halo", "Radeon 8040S, Radeon 8050S, Radeon 8060S", "380, 385, 390, 395"),
    products("gfx1152", "Krackan, Krackan Point", "Radeon 860M", "340, 350"),
    products("gfx1153", "Krackan 2", "", ""),
    products("gfx1200", "Navi 44", "RX 9060", ""),
    products("gfx1201", "Navi 48", "RX 9070, R9700", ""),
    products("gfx1250", "", "MI450, MI450X, MI455X", ""),
];

fn names(list: &'static str) -> impl Iterator<Item = &'static str> {
    list.split(", ").filter(|name| !name.is_empty())
}

/// Only the letters and digits, in lower case.
fn plain(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// Finds the GPU of a model such as `mi300x`, `rx7900xtx` or `780m`.
pub(super) fn gpu_of(model: &str, line: Line) -> Option<&'static str> {
    let without_brand = |name: &str| {
        let name = plain(name);
        let rest = ["rx", "hx", "vega", "radeon"].iter().find_map(|it| name.strip_prefix(it));
        rest.map(str::to_owned).unwrap_or(name)
    };
    let model = without_brand(model);
    let base = ["xtx", "xt", "gre"].iter().find_map(|it| model.strip_suffix(it)).unwrap_or(&model);
    let has_model = |products: &&Products| {
        let models = if line == Line::Ryzen { products.ryzen } else { products.graphics };
        names(models).map(without_brand).any(|it| it == model || it == base)
    };
    TABLE.iter().find(has_model).map(|products| products.gpu)
}

/// Finds the GPU of a code name such as `Strix Halo` or `navi31`.
pub(super) fn gpu_of_chip(name: &str) -> Option<&'static str> {
    let name = plain(name);
    TABLE.iter().find(|it| names(it.chips).any(|chip| plain(chip) == name)).map(|it| it.gpu)
}

/// Each GPU that has other names, with those.
pub(crate) fn all() -> Vec<(&'static str, Vec<String>)> {
    let mut all = Vec::new();
    for Products { gpu, chips, graphics, ryzen } in TABLE {
        let mut others = Vec::from_iter(names(graphics).chain(names(chips)).map(str::to_owned));
        others.extend(names(ryzen).map(|model| format!("Ryzen {model}")));
        all.push((*gpu, others));
    }
    all
}
