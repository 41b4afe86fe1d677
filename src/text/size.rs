//! Sizes as people write them, such as `512M` or `16 GiB`.

const HOW: &str = "write a number of bytes, perhaps with K, M, G or T after it";

pub(crate) fn parse(text: &str) -> Result<u64, &'static str> {
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let shift = match unit.trim().to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        "T" | "TB" | "TIB" => 40,
        _ => return Err(HOW),
    };
    let number: u64 = digits.parse().map_err(|_| HOW)?;
    number.checked_mul(1 << shift).ok_or(HOW)
}

/// A size for a reader, in units of powers of ten.
#[cfg(feature = "cli")]
pub(crate) fn shown(bytes: u64) -> String {
    let bytes = bytes as f64;
    if bytes >= 1e9 {
        format!("{:.1} GB", bytes / 1e9)
    } else if bytes >= 1e6 {
        format!("{:.1} MB", bytes / 1e6)
    } else {
        format!("{:.1} KB", bytes / 1e3)
    }
}
