//! A case as one line in NumPy's notation, for a subject that writes no reproducer of its own.

use crate::base::element::{VALUE_START, X_START, counting, elements, is_fragile, python};
use crate::case::selector::{items, raise};
use crate::case::updates::working_type;
use crate::case::wire::reduction_name;
use crate::case::{Case, Operation};
use setitem_reference::{
    DType, Dense, Factor, Item, Meta, Scalar, Selector, Value, format_index, numel,
};

/// Longer data is left to the case file.
const MAX_LISTED: usize = 64;

pub(crate) fn one_liner(case: &Case) -> String {
    let Case { x, selector, .. } = case;
    let mut memory = buffer(x.dtype, &case.memory, X_START);
    if case.repeat > 1 {
        memory = format!("np.tile({memory}, {})", case.repeat);
    }
    let mut statements = Vec::new();
    if case.has_factor_in_x()
        || (case.is_aliased() && case.source().is_some_and(|(meta, _)| meta != x))
    {
        statements.push(format!("memory = {memory}"));
        memory = "memory".into();
    }
    statements.push(format!("x = {}", view(x, &memory, case.buffer_bytes())));

    let value = case
        .value()
        .map_or(String::new(), |value| operand(case, value));
    let index = index(selector, x);
    let valid = case.indexed().select().is_ok();
    statements.push(match (&case.operation, selector) {
        (Operation::Gradient(shape), _) => {
            format!("pass  # x is the gradient of y after y[{index}] = v, for v of shape {shape:?}")
        }
        (Operation::Take, _) => format!("y = x[{index}].copy()"),
        (Operation::Accumulate(reduction, _), _) => {
            format!(
                "np.{}.at(x, np.s_[{index}], {value})",
                reduction_name(*reduction)
            )
        }
        (Operation::AssignWhere(mask, _), _) => {
            let mask = dense(mask);
            format!("x[{index}] = np.where({mask}, {value}, x[{index}])")
        }
        (Operation::AssignScaled(scale, _), _) => {
            let (scale, working) = (python(Scalar::Float(*scale)), working_type(case));
            let round = if x.dtype.is_integer() { "np.rint" } else { "" };
            format!("x[{index}] = {round}({value} * np.{working}({scale}))")
        }
        (Operation::AssignWith(options, _), _) => {
            let factor = |factor: &Factor| operand(case, &factor.as_value());
            let named = [
                ("scale", options.scale.as_ref().map(factor)),
                ("offset", options.offset.as_ref().map(factor)),
                ("mask", options.mask.as_ref().map(dense)),
                (
                    "reduction",
                    options
                        .reduction
                        .map(|op| format!("np.{}", reduction_name(op))),
                ),
            ];
            let given = named
                .into_iter()
                .filter_map(|(name, text)| Some(format!(", {name}={}", text?)));
            format!(
                "assign_with(x, np.s_[{index}], {value}{})",
                given.collect::<String>()
            )
        }
        (_, Selector::Attributes(_)) if !valid => format!("set_value(x, {value}, {index})"),
        (Operation::OutOfPlace(_), _) => format!("y = x.copy(); y[{index}] = {value}"),
        _ => format!("x[{index}] = {value}"),
    });
    let remark = match selector {
        Selector::Attributes(_) if valid => format!("  # {}", attribute_lists(selector)),
        _ if case.is_padded() => "  # padded: a position outside 0..extent is dropped".into(),
        _ => String::new(),
    };
    statements.join("; ") + &remark
}

fn operand(case: &Case, value: &Value) -> String {
    match value {
        Value::Tensor {
            meta,
            buffer: own,
            selector,
        } => {
            let tensor = match own {
                Some(own) => view(meta, &buffer(meta.dtype, own, VALUE_START), own.len()),
                None if *meta == case.x => "x".into(),
                None => view(meta, "memory", case.buffer_bytes()),
            };
            match *selector == Selector::ALL {
                true => tensor,
                false => format!("{tensor}[{}]", index(selector, meta)),
            }
        }
        Value::Scalars { shape, scalars } => match (&shape[..], &scalars[..]) {
            ([], &[scalar]) => python(scalar),
            (_, scalars) if *shape == [scalars.len()] => list(scalars.iter().copied()),
            _ => format!(
                "np.array({}, object).reshape({})",
                list(scalars.iter().copied()),
                tuple(shape)
            ),
        },
    }
}

fn dense(tensor: &Dense) -> String {
    let elements = buffer(tensor.dtype, &tensor.bytes, X_START);
    view(&tensor.meta(), &elements, tensor.bytes.len())
}

fn attribute_lists(selector: &Selector) -> String {
    let Selector::Attributes(a) = selector else {
        return String::new();
    };
    format!(
        "starts={:?}, ends={:?}, steps={:?}, axes={:?}, decrease_axes={:?}, none_axes={:?}",
        a.starts, a.ends, a.steps, a.axes, a.decrease_axes, a.none_axes
    )
}

fn index(selector: &Selector, meta: &Meta) -> String {
    let items = match selector {
        Selector::Text(text) if !text.trim().is_empty() => return text.replace(['\n', '\r'], " "),
        Selector::Attributes(attributes) => raise(attributes, &meta.shape),
        _ => items(selector).map(Into::into),
    };
    let item = |item: &Item| match item {
        Item::Array(shape, _) if shape.contains(&0) => format!("np.zeros({}, int)", tuple(shape)),
        Item::Mask(shape, _) if shape.contains(&0) => format!("np.zeros({}, bool)", tuple(shape)),
        Item::Array(shape, _) | Item::Mask(shape, _) if numel(shape) > MAX_LISTED => {
            "array_in_case_file".into()
        }
        Item::Array(shape, _) | Item::Mask(shape, _) if shape.is_empty() => {
            format!("np.array({})", format_index(std::slice::from_ref(item)))
        }
        _ => format_index(std::slice::from_ref(item)),
    };
    match items {
        None => attribute_lists(selector),
        Some(items) if items.is_empty() => "...".into(),
        Some(items) => items.iter().map(item).collect::<Vec<_>>().join(", "),
    }
}

fn tuple<T: ToString>(entries: &[T]) -> String {
    let entries: Vec<String> = entries.iter().map(T::to_string).collect();
    format!(
        "({}{})",
        entries.join(", "),
        if entries.len() == 1 { "," } else { "" }
    )
}

fn list(scalars: impl Iterator<Item = Scalar>) -> String {
    let entries: Vec<String> = scalars.take(MAX_LISTED + 1).map(python).collect();
    if entries.len() > MAX_LISTED {
        "data_in_case_file".into()
    } else {
        format!("[{}]", entries.join(", "))
    }
}

fn buffer(dtype: DType, bytes: &[u8], start: i128) -> String {
    let len = bytes.len() / dtype.size();
    if bytes == counting(dtype, start, len) {
        let from = if start == 0 {
            String::new()
        } else {
            format!("{start}, ")
        };
        format!("np.arange({from}{}).astype('{dtype}')", start + len as i128)
    } else if len <= MAX_LISTED && elements(dtype, bytes).any(|bits| is_fragile(bits, dtype)) {
        format!(
            "np.frombuffer(bytearray.fromhex('{}'), '{dtype}')",
            const_hex::encode(bytes)
        )
    } else {
        let scalars = elements(dtype, bytes).map(|bits| Scalar::from_bits(bits, dtype));
        format!("np.array({}, '{dtype}')", list(scalars))
    }
}

fn view(meta: &Meta, buffer: &str, bytes: usize) -> String {
    let (shape, size) = (tuple(&meta.shape), meta.dtype.size());
    if *meta != Meta::dense(meta.dtype, &meta.shape) || numel(&meta.shape) != bytes / size {
        let strides: Vec<i128> = meta
            .strides
            .iter()
            .map(|&s| s as i128 * size as i128)
            .collect();
        let offset = meta.offset as i128 * size as i128;
        format!(
            "np.ndarray({shape}, '{}', {buffer}, {offset}, {})",
            meta.dtype,
            tuple(&strides)
        )
    } else if meta.shape.len() == 1 {
        buffer.into()
    } else {
        format!("{buffer}.reshape({shape})")
    }
}
