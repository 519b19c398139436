//! A rectangle of a world, over its whole height.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// In block coordinates, both corners included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Area {
    low: [i32; 2],
    high: [i32; 2],
}

impl Area {
    /// The X and the Z of the chunks that it touches. Luanti's are 16 blocks wide too.
    pub(crate) fn chunks(self) -> [RangeInclusive<i64>; 2] {
        [0, 1].map(|axis| i64::from(self.low[axis] >> 4)..=i64::from(self.high[axis] >> 4))
    }

    pub(crate) fn has_chunk(self, (x, z): (i64, i64)) -> bool {
        let [xs, zs] = self.chunks();
        xs.contains(&x) && zs.contains(&z)
    }

    /// The same, grown to the edges of its chunks.
    pub(crate) fn in_whole_chunks(self) -> Self {
        Self {
            low: self.low.map(|block| block & !15),
            high: self.high.map(|block| block | 15),
        }
    }
}

impl FromStr for Area {
    type Err = String;

    /// The corners may come in any order, and with the fractions that the game shows.
    fn from_str(text: &str) -> Result<Self, String> {
        let block = |text: &str| {
            let number = text.trim().replace('\u{2212}', "-").parse::<f64>().ok()?;
            (number.abs() < f64::from(i32::MAX)).then_some(number.floor() as i32)
        };
        let corner = |text: &str| {
            let (x, z) = text.split_once(',')?;
            block(x).zip(block(z))
        };
        let corners = text
            .split_once(':')
            .and_then(|(a, b)| corner(a).zip(corner(b)));
        let ((x1, z1), (x2, z2)) = corners.ok_or(
            "give two corners in block coordinates, without their heights, as in -100,40:-20,120",
        )?;
        Ok(Self {
            low: [x1.min(x2), z1.min(z2)],
            high: [x1.max(x2), z1.max(z2)],
        })
    }
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([x1, z1], [x2, z2]) = (self.low, self.high);
        write!(f, "{x1},{z1}:{x2},{z2}")
    }
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_text;

    use super::*;

    #[test]
    fn an_area_touches_the_chunks_of_its_corners_on_either_side_of_zero() {
        for (text, chunks) in [
            ("0,0:15,15", [0..=0, 0..=0]),
            ("16,-1:15,-17", [0..=1, -2..=-1]),
            (" -0.5, 31.9 : -16 ,32", [-1..=-1, 1..=2]),
        ] {
            assert_eq!(text.parse::<Area>().unwrap().chunks(), chunks, "{text}");
        }
        for text in [
            "",
            "1,2",
            "1,64,2:3,64,4",
            "a,b:c,d",
            "nan,0:0,0",
            "0,0:1e10,0",
            "1,2:3,4:5,6",
        ] {
            assert!(text.parse::<Area>().is_err(), "{text}");
        }
    }

    #[test]
    fn fuzz_an_area_reads_back_as_it_is_shown() {
        fuzz_text(&[" -0.5, 31.9 : \u{2212}16 ,3e2"], |text| {
            if let Ok(area) = text.parse::<Area>() {
                assert_eq!(area.to_string().parse(), Ok(area));
            }
        });
    }
}
