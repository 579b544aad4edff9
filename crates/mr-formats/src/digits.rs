//! How many digits the numbers of a column need, so that its type rounds none of them.

use crate::table::ColumnType;

const MAX_PRECISION: u8 = 38;
/// A double keeps any number of this many digits, unless it is tiny.
const DOUBLE_DIGITS: usize = f64::DIGITS as usize;

/// What is known of some numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digits {
    /// The most digits before a point, and the most after one.
    whole: usize,
    fraction: usize,
    /// Whether a double may give one of them back as another number.
    exceeds_double: bool,
    /// Whether a file holds some of them as floats, which may have any size.
    has_floats: bool,
}

impl Digits {
    /// Those of any value of a type, if it is one of numbers.
    pub(crate) fn of_type(declared: &ColumnType) -> Option<Self> {
        let (precision, scale) = match *declared {
            ColumnType::Int | ColumnType::Uint => (u64::MAX.ilog10() as usize + 1, 0),
            ColumnType::Decimal { precision, scale } => (precision.into(), scale.into()),
            ColumnType::Float | ColumnType::Double => {
                return Some(Self {
                    has_floats: true,
                    ..Self::default()
                });
            }
            _ => return None,
        };
        Some(Self {
            whole: precision.saturating_sub(scale),
            fraction: scale,
            exceeds_double: precision > DOUBLE_DIGITS,
            has_floats: false,
        })
    }

    /// Takes in a number of JSON.
    pub(crate) fn learn(&mut self, number: &str) {
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let exponent = isize::from(exponent.parse().unwrap_or(i16::MIN));
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let whole = whole.len().saturating_add_signed(exponent);
        let fraction = fraction.len().saturating_add_signed(-exponent);
        self.whole = self.whole.max(whole);
        self.fraction = self.fraction.max(fraction);
        if !self.exceeds_double && whole + fraction > DOUBLE_DIGITS {
            let double: f64 = number.parse().unwrap_or_default();
            let shortest = format!("{double:e}");
            self.exceeds_double = !significant(number).eq(significant(&shortest));
        }
    }

    /// Those of the numbers of both.
    pub fn unite(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            fraction: self.fraction.max(other.fraction),
            exceeds_double: self.exceeds_double || other.exceeds_double,
            has_floats: self.has_floats || other.has_floats,
        }
    }

    /// Whether a file holds some of them as floats.
    pub fn has_floats(self) -> bool {
        self.has_floats
    }

    /// The widest decimal that holds them all, if any does.
    pub fn decimal(self) -> Option<ColumnType> {
        let fits = !self.has_floats && self.whole + self.fraction <= MAX_PRECISION.into();
        fits.then_some(ColumnType::Decimal {
            precision: MAX_PRECISION,
            scale: self.fraction as u8,
        })
    }

    /// The type itself, unless it is a double that would round one of them.
    pub fn widen(self, column_type: ColumnType) -> ColumnType {
        if column_type == ColumnType::Double && self.exceeds_double {
            return self.decimal().unwrap_or(ColumnType::Text);
        }
        column_type
    }
}

/// The digits of a number, without the zeros at their ends.
fn significant(number: &str) -> impl Iterator<Item = u8> {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    let trimmed = mantissa.trim_matches(['-', '0', '.']);
    trimmed.bytes().filter(u8::is_ascii_digit)
}
