//! The generator. It turns bytes into a case, for the runner, property tests and fuzzers alike.

mod data;
pub(crate) mod exhaustive;
mod invalid;
mod layout;
mod options;
pub(crate) mod scatter;
pub(crate) mod selection;
mod sharpen;
mod update;
mod value;

use crate::base::DTYPES;
use crate::base::dice::Dice;
use crate::case::selector::{items, raise};
use crate::case::{Case, Operation};
use arbitrary::{Arbitrary, Unstructured};
use data::Content;
pub(crate) use layout::reach;
use setitem_reference::{DType, Meta, Selector, Value, numel};

/// How many elements a generated case has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Size {
    /// Up to about a hundred, with every oddity of the front ends.
    Small,
    /// Up to about 20,000, shaped to reach vector and tiled kernels.
    Medium,
    /// Up to about a million, to pass thresholds for threads.
    Big,
}

/// What generated cases dwell on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Focus {
    /// Assignments, casts and gradients.
    Any,
    /// Selection by attribute lists, often invalid.
    Attributes,
    /// Converting assignment and scalar lists.
    Casts,
    /// Accumulating, padding, masks that broadcast, scales, fills, float8, and reading and gradients with arrays.
    Updates,
    /// [`Operation::AssignWith`]: any of a scale, an offset, a mask and a reduction together, and scaled reads.
    Options,
}

/// What a valid case is made from.
struct Recipe {
    job: Job,
    dtype: DType,
    /// That of a value that is cast or read through an index, if it is chosen already.
    from: Option<DType>,
    content: Content,
    arrays: Arrays,
}

/// How often the selector has index arrays or masks.
#[derive(Clone, Copy, PartialEq)]
enum Arrays {
    Never,
    Sometimes,
    Mostly,
}

#[derive(Clone, Copy, PartialEq)]
enum Job {
    Assign,
    /// `x[a] = x[b]`
    Within,
    /// The value is any layout over the memory of `x`.
    Overlap,
    /// `x[a] = v[b]`, where both have one shape.
    Between,
    /// `x[...] = v[arrays]`
    Gather,
    Scalars,
    Cast,
    Gradient,
}

/// Small and medium cases of [`Focus::Any`]. [`Case::generate`] gives the others.
impl<'data> Arbitrary<'data> for Case {
    fn arbitrary(bytes: &mut Unstructured<'data>) -> arbitrary::Result<Case> {
        let size = Dice(bytes).pick(&[Size::Small, Size::Small, Size::Medium]);
        Ok(Case::generate(bytes, size, Focus::Any))
    }
}

impl Case {
    /// The case that these bytes stand for. Any bytes will do, and 256 are enough.
    pub fn generate(bytes: &mut Unstructured, size: Size, focus: Focus) -> Case {
        Case::generate_of(bytes, size, focus, &DTYPES)
    }

    /// The same, with one of `dtypes` in place of any other. An invalid value may still have any.
    pub(crate) fn generate_of(
        bytes: &mut Unstructured,
        size: Size,
        focus: Focus,
        dtypes: &[DType],
    ) -> Case {
        let dice = &mut Dice(bytes);
        let route = dice.seed() as u32;
        if (size, focus) == (Size::Small, Focus::Updates) && dice.one_in(256) {
            // Any further edit could bring it under the limit, and leave it far too large to carry out.
            let dtype = allowed(dice, DType::F32, dtypes);
            let case = invalid::too_many_positions(dice, dtype);
            return Case { route, ..case };
        }
        let spoils = match (size, focus) {
            (Size::Big, _) => 0,
            (_, Focus::Attributes) => dice.below(3),
            (Size::Small, _) if dice.one_in(6) => dice.pick(&[1, 1, 1, 2]),
            _ => dice.one_in(32).into(),
        };
        let mut case = match focus {
            Focus::Updates => update::case(dice, size, dtypes),
            Focus::Options => options::case(dice, size, dtypes),
            _ => {
                let recipe = recipe(dice, size, focus, dtypes);
                valid_case(dice, recipe, size, focus, dtypes)
            }
        };
        case.route = route;
        (0..spoils).for_each(|_| invalid::spoil(dice, &mut case));
        if spoils == 0 {
            sharpen::sharpen(dice, &mut case);
        }
        case
    }
}

fn allowed(dice: &mut Dice, dtype: DType, dtypes: &[DType]) -> DType {
    match dtypes.contains(&dtype) || dtypes.is_empty() {
        true => dtype,
        false => dice.pick(dtypes),
    }
}

fn recipe(dice: &mut Dice, size: Size, focus: Focus, dtypes: &[DType]) -> Recipe {
    use Job::*;
    let job = match focus {
        Focus::Casts => dice.pick(&[Cast, Cast, Cast, Scalars]),
        _ if !dice.one_in(2) => {
            dice.pick(&[Assign, Assign, Assign, Assign, Assign, Assign, Within, Cast])
        }
        _ => dice.pick(&[
            Assign, Within, Within, Overlap, Between, Gather, Scalars, Cast, Cast, Gradient,
        ]),
    };
    let dtype = match dice.one_in(2) || job == Cast {
        // Rounding twice shows only in these.
        true if job == Cast && dice.one_in(3) => dice.pick(&[DType::F16, DType::BF16]),
        true => dice.pick(DType::NUMERIC),
        false => dice.pick(&[DType::I32, DType::F32, DType::U8, DType::I64, DType::F16]),
    };
    let dtype = allowed(dice, dtype, dtypes);
    let content = match job {
        Gradient => dice.pick(&[
            Content::SmallIntegers,
            Content::SmallIntegers,
            Content::Fractions,
        ]),
        Cast => dice.pick(&[
            Content::Fractions,
            Content::Edges,
            Content::Edges,
            Content::Raw,
        ]),
        _ if size == Size::Small && dice.one_in(6) => Content::Edges,
        _ if dice.one_in(4) => Content::Raw,
        _ => Content::Random,
    };
    Recipe {
        job,
        dtype,
        from: None,
        content,
        arrays: if job == Gradient {
            Arrays::Never
        } else {
            Arrays::Sometimes
        },
    }
}

fn valid_case(dice: &mut Dice, recipe: Recipe, size: Size, focus: Focus, dtypes: &[DType]) -> Case {
    use Job::*;
    let Recipe {
        job,
        dtype,
        content,
        ..
    } = recipe;
    let from = recipe
        .from
        .map_or(dtype, |from| allowed(dice, from, dtypes));
    let mut shape = layout::shape(dice, size);
    let gathered = (job == Gather).then(|| {
        let selector = Selector::Index(selection::index_with_arrays(dice, &shape, size));
        value::separate(dice, from, &shape, selector, size, content)
    });
    if let Some(Ok(read)) = gathered.as_ref().map(Value::shape) {
        shape = read;
    }
    let out_of_place = matches!(job, Assign | Scalars | Within) && dice.one_in(12);
    let x = layout::layout(dice, dtype, &shape, size, out_of_place || job == Gradient);
    let selector = match job {
        Gather => Selector::ALL,
        _ if out_of_place && recipe.arrays == Arrays::Sometimes => {
            selector(dice, &shape, size, focus, Arrays::Never)
        }
        _ => selector(dice, &shape, size, focus, recipe.arrays),
    };
    let (selector, target) = match selector.select(&x) {
        Ok(target) => (selector, target),
        Err(_) => (
            Selector::ALL,
            Selector::ALL
                .select(&x)
                .expect("any x can be selected whole"),
        ),
    };

    let value_shape = value::broadcastable(dice, target.shape(), true);
    let value = match job {
        Gather | Gradient => gathered,
        Assign => Some(value::separate(
            dice,
            dtype,
            &value_shape,
            Selector::ALL,
            size,
            content,
        )),
        Cast => {
            let from = dice.pick(&[DType::F32, DType::F64, DType::I32, DType::U8]);
            let from = if dice.one_in(2) {
                from
            } else {
                dice.pick(DType::NUMERIC)
            };
            let from = allowed(dice, recipe.from.unwrap_or(from), dtypes);
            Some(value::separate(
                dice,
                from,
                &value_shape,
                Selector::ALL,
                size,
                content,
            ))
        }
        Scalars => {
            let scalars = data::scalars(dice, numel(&value_shape));
            Some(Value::Scalars {
                shape: value_shape.clone(),
                scalars,
            })
        }
        Overlap => Some(value::overlapping(dice, dtype, &target, size)),
        Within | Between => {
            let own = match &selector {
                Selector::Attributes(attributes) => raise(attributes, &shape),
                _ => items(&selector).map(Into::into),
            };
            let source = selection::sibling(dice, &own.unwrap_or_default(), &shape);
            let selector = Selector::Index(source);
            Some(match job {
                Within => Value::Tensor {
                    meta: x.clone(),
                    buffer: None,
                    selector,
                },
                _ => value::separate(dice, from, &shape, selector, size, content),
            })
        }
    };

    let inside: Option<&Meta> = match &value {
        Some(Value::Tensor {
            meta, buffer: None, ..
        }) => Some(meta),
        _ => None,
    };
    let len = reach(&x).max(inside.map_or(0, reach)) + layout::guard(dice, size);
    let content = if job == Cast {
        Content::Random
    } else {
        content
    };
    let memory = data::buffer(dice, dtype, len, content);
    let operation = match value {
        None => Operation::Gradient(value_shape),
        Some(value) if job == Cast => Operation::AssignCast(value),
        Some(value) if out_of_place => Operation::OutOfPlace(value),
        Some(value) => Operation::Assign(value),
    };
    Case::new(x, memory, selector, operation)
}

fn selector(
    dice: &mut Dice,
    shape: &[usize],
    size: Size,
    focus: Focus,
    arrays: Arrays,
) -> Selector {
    let form = match arrays == Arrays::Mostly && !dice.one_in(6) {
        true => 5,
        false => dice.below(10),
    };
    if focus == Focus::Attributes || form >= if arrays == Arrays::Never { 4 } else { 7 } {
        return Selector::Attributes(selection::attributes(dice, shape, size));
    }
    let items = match form {
        5 | 6 => selection::index_with_arrays(dice, shape, size),
        _ => selection::index(dice, shape, size),
    };
    match size == Size::Small && dice.one_in(8) {
        true => Selector::Text(selection::text(dice, &items)),
        false => Selector::Index(items),
    }
}
