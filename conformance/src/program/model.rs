//! Runs a program on the reference.

use super::outcome::number;
use super::uses::{self, Before};
use super::{
    AllocatorCall, Block, Call, Elements, HANDLES, Handle, Kind, LARGEST_BLOCK, MAX_STEPS, Outcome,
    Program, State, Step,
};
use crate::base::capabilities::Feature;
use crate::base::element::counting;
use crate::base::facts::Facts;
use setitem_reference::Allocator::{self, User};
use setitem_reference::{
    BlockId, Content, Contents, DType, Dense, Error, Heap, Place, Request, Scalar, SelectedRows,
    Selector, Tensor, TensorArray, numel,
};

/// M4 lets an implementation refuse more axes.
const MAX_RANK: usize = 9;
const MAX_INDEX_BYTES: usize = 256;

/// The reference's run of a program.
pub(crate) struct Answer {
    pub outcomes: Vec<Outcome>,
    pub facts: Facts,
}

impl Program {
    /// The error says why the rules, or the limits of programs, leave the outcome open.
    pub(crate) fn answer(&self) -> Result<Answer, String> {
        if self.steps.len() > MAX_STEPS {
            let steps = self.steps.len();
            return Err(format!(
                "a program of {steps} steps is past the limit of {MAX_STEPS}"
            ));
        }
        let mut model = Model::new();
        let (mut outcomes, mut facts) = (Vec::new(), Facts::default());
        facts.needs.push(Feature::Programs);
        for (number, step) in self.steps.iter().enumerate() {
            let before = Before::of(&model, step);
            let result = model
                .step(step)
                .map_err(|why| format!("step {number} {why}"))?;
            let uses = uses::of(step, before, &model, result.as_ref().err());
            facts.narrowest = uses.iter().map(|&(rule, _)| rule).collect();
            facts.uses.extend(uses);
            facts.dtypes.extend(model.handles[step.x].dtype().ok());
            let place = step.call.clone().arguments().place.copied();
            facts.need(
                place.is_some_and(|place| place != Place::Cpu),
                Feature::DevicePrograms,
            );
            outcomes.push(model.outcome(step, result));
        }
        facts.uses.sort_unstable();
        facts.uses.dedup();
        Ok(Answer { outcomes, facts })
    }
}

pub(crate) struct Model {
    pub heap: Heap,
    pub handles: [Tensor; HANDLES],
}

impl Model {
    pub fn new() -> Model {
        Model {
            heap: Heap::new(LARGEST_BLOCK),
            handles: Default::default(),
        }
    }

    /// The outer error is that the step has no single right outcome. The model is then of no more use.
    pub fn step(&mut self, step: &Step) -> Result<Result<Option<Elements>, Error>, String> {
        self.check_arguments(step)?;
        self.heap.calls.clear();
        self.heap.successes_left = step.fail_after;
        let result = self.call(step);
        let past_the_model = |call: &(Allocator, usize)| {
            matches!(call.0, Allocator::Default(_)) && call.1 > LARGEST_BLOCK
        };
        if self.heap.calls.iter().any(past_the_model) {
            return Err(format!(
                "asks a default allocator for more than {LARGEST_BLOCK} bytes"
            ));
        }
        if self.heap.has_free_bits {
            return Err("converts or adds a NaN, whose payload is free (C3)".into());
        }
        self.check_tensor(&self.handles[step.x]).map(|()| result)
    }

    /// What shows of the step that has just given `result`.
    pub fn outcome(&self, step: &Step, result: Result<Option<Elements>, Error>) -> Outcome {
        let by_user = |&(allocator, bytes): &(Allocator, usize)| match allocator {
            User(place) => Some(AllocatorCall { place, bytes }),
            Allocator::Default(_) => None,
        };
        Outcome {
            error: result.as_ref().err().map(Error::to_string),
            output: result.ok().flatten(),
            calls: self.heap.calls.iter().filter_map(by_user).collect(),
            state: (!step.unobserved).then(|| self.state()),
        }
    }

    /// All but `x`. A step works with a clone of `y`, which is another handle even if `y` is `x`.
    pub fn other_handles(&self, step: &Step) -> Vec<Tensor> {
        let others = (0..HANDLES).filter(|&other| other != step.x || other == step.y);
        others.map(|other| self.handles[other].clone()).collect()
    }

    fn check_arguments(&self, step: &Step) -> Result<(), String> {
        if step.x.max(step.y) >= HANDLES {
            return Err(format!("names a handle outside 0..{HANDLES}"));
        }
        let mut call = step.call.clone();
        let given = call.arguments();
        let shape = given.meta.map(|meta| &mut meta.shape).or(given.shape);
        let mut rank = shape.map_or(0, |shape| shape.len());
        if given
            .place
            .is_some_and(|place| !matches!(place, Place::Cpu | Place::Cuda(0)))
        {
            return Err("names a place other than cpu and cuda:0".into());
        }
        if let Some(index) = given.index {
            if index.len() > MAX_INDEX_BYTES {
                return Err(format!("has an index of more than {MAX_INDEX_BYTES} bytes"));
            }
            let indexed = if matches!(call, Call::Select { .. }) {
                step.y
            } else {
                step.x
            };
            if let (Ok(meta), Some(index)) = (self.handles[indexed].meta(), call.arguments().index)
            {
                let target = Selector::Text(index.clone()).select(&meta.elements());
                rank = target.map_or(0, |target| target.shape().len());
            }
        }
        match &step.call {
            Call::Reshape { shape } => rank = shape.len(),
            Call::Data {
                dtype: DType::String,
            } => return Err("lends a slice of strings".into()),
            Call::FromVec { dtype, shape, .. }
                if *dtype == DType::String || numel(shape) > LARGEST_BLOCK / dtype.size() =>
            {
                return Err(format!(
                    "has a vector of strings, or of more than {LARGEST_BLOCK} bytes"
                ));
            }
            _ => {}
        }
        match rank > MAX_RANK {
            true => Err(format!(
                "has more than {MAX_RANK} axes, which M4 lets a subject refuse"
            )),
            false => Ok(()),
        }
    }

    fn check_tensor(&self, tensor: &Tensor) -> Result<(), String> {
        parts(tensor)
            .iter()
            .try_for_each(|part| self.check_tensor(part))?;
        let (Ok(meta), Some(id)) = (tensor.meta(), tensor.block()) else {
            return Ok(());
        };
        let (elements, size) = (meta.elements(), self.heap.block(id).size);
        if elements.check_source(size).is_ok() && meta.numel() > LARGEST_BLOCK {
            return Err(format!(
                "makes a tensor of more than {LARGEST_BLOCK} elements"
            ));
        }
        match !elements.is_nested() && elements.check_destination(size).is_ok() {
            true => Err("makes interleaved strides, which M6 lets a subject refuse".into()),
            false => Ok(()),
        }
    }

    fn call(&mut self, step: &Step) -> Result<Option<Elements>, Error> {
        let mut y = self.handles[step.y].clone();
        let (x, heap) = (&mut self.handles[step.x], &mut self.heap);
        let at = Selector::Text;
        match step.call.clone() {
            Call::Zeros {
                dtype,
                shape,
                place,
            } => *x = Tensor::zeros(heap, dtype, &shape, User(place))?,
            Call::Declare { meta } => {
                let mut declared = Tensor::default();
                declared.set_meta(heap, meta)?;
                *x = declared;
            }
            Call::FromVec {
                dtype,
                shape,
                first,
            } => {
                let bytes = counting(dtype, first.into(), numel(&shape));
                *x = Tensor::from_vec(
                    heap,
                    Dense {
                        dtype,
                        shape,
                        bytes,
                    },
                )?;
            }
            Call::OnBlock { meta } => {
                let no_block = Error::new(setitem_reference::Rule::T1, "there is no block");
                *x = Tensor::on_block(heap, meta, y.block().ok_or(no_block)?)?;
            }
            Call::Clone => *x = y,
            Call::Reset => x.reset(),
            Call::SetContent => x.content = y.content,
            Call::SetName { name } => x.name = name,
            Call::RequestPlace { place } => x.requested_place = Some(place),
            Call::SetAutograd { data } => x.autograd.set(Some(data)),
            Call::Init { dtype, shape } => x.init(heap, dtype, &shape)?,
            Call::AllocateFrom {
                place,
                dtype,
                requested,
            } => {
                x.allocate(heap, User(place), dtype, Request::AllocateFrom(requested))?;
            }
            Call::MutableData { place, requested } => {
                x.allocate(
                    heap,
                    User(place),
                    x.meta()?.dtype,
                    Request::MutableData(requested),
                )?;
            }
            Call::FakeAllocate { place, dtype } => {
                x.allocate(heap, User(place), dtype, Request::Fake)?
            }
            Call::SetMeta { meta } => x.set_meta(heap, meta)?,
            Call::SetDtype { dtype } => x.set_dtype(heap, dtype)?,
            Call::SetLayout { layout } => x.set_layout(heap, layout)?,
            Call::Resize { shape } => x.resize(heap, &shape)?,
            Call::Reshape { shape } => x.reshape(heap, &shape)?,
            Call::Slice { begin, end } => *x = y.slice(heap, begin, end)?,
            Call::Select { index } => *x = y.select(heap, &at(index))?,
            Call::Assign { index } => x.assign(heap, &at(index), &y)?,
            Call::AssignCast { index } => x.assign_cast(heap, &at(index), &y)?,
            Call::Fill { index, number } => x.fill(heap, &at(index), Scalar::Int(number.into()))?,
            Call::FillText { index, text } => x.fill_text(heap, &at(index), &text)?,
            Call::WithValue { index } => *x = x.with_value(heap, &at(index), &y)?,
            Call::WriteBytes { first } => count_up(x.bytes(heap)?, first),
            Call::Data { dtype } => return Ok(Some(Elements::Bytes(x.data(heap, dtype)?))),
            Call::Read if x.dtype() == Ok(DType::String) => {
                return Ok(Some(Elements::Strings(x.to_strings(heap)?)));
            }
            Call::Read => return Ok(Some(Elements::Bytes(x.to_dense(heap)?.bytes))),
            Call::CopyTo { place, .. } => *x = y.copy_to(heap, User(place))?,
            Call::Cast { dtype } => *x = y.cast(heap, dtype)?,
            Call::CopyFrom { .. } => {
                let others = self.other_handles(step);
                self.handles[step.x].copy_from(&mut self.heap, &y, &others)?
            }
            Call::SelectedRows { rows, height } => {
                *x = Content::Rows(SelectedRows::new(rows, height, y)?).into();
            }
            Call::ToDense => *x = y.rows()?.to_dense(heap)?,
            Call::NewArray => *x = Content::Array(TensorArray::default()).into(),
            Call::Push => x.array()?.push(y)?,
            Call::PushEmpty => x.array()?.push_empty(),
            Call::Get { position } => *x = y.array()?.get(position)?.clone(),
            Call::Set { position } => x.array()?.set(position, y)?,
            Call::AllocateAll { place, requested } => {
                x.array()?
                    .allocate(heap, User(place), Request::AllocateFrom(requested))?;
            }
            Call::FakeAllocateAll { place } => {
                x.array()?.allocate(heap, User(place), Request::Fake)?
            }
        }
        Ok(None)
    }

    fn state(&self) -> State {
        let mut met = Vec::new();
        let handles = self
            .handles
            .iter()
            .map(|x| self.handle(x, &mut met))
            .collect();
        let blocks = met.iter().map(|&id| self.heap.block(id));
        State {
            handles,
            live_blocks: blocks
                .clone()
                .filter(|block| matches!(block.allocator, User(_)))
                .count(),
            blocks: blocks
                .map(|block| Block {
                    place: block.place(),
                    size: block.size,
                    contents: match block.contents.clone() {
                        Contents::Bytes(bytes) => Elements::Bytes(bytes),
                        Contents::Strings(strings) => Elements::Strings(strings),
                    },
                })
                .collect(),
        }
    }

    fn handle(&self, x: &Tensor, met: &mut Vec<BlockId>) -> Handle {
        Handle {
            kind: kind(x),
            initialized: x.is_initialized(),
            name: x.name.clone(),
            autograd: x.autograd.get(),
            place: x.place(&self.heap).ok(),
            dtype: x.dtype().ok(),
            layout: x.layout().ok(),
            numel: x.meta().ok().map(|meta| meta.numel()),
            meta: x.meta().ok().cloned(),
            block: x.block().map(|id| number(met, id, BlockId::eq)),
            shared_with: (0..HANDLES)
                .filter(|&y| x.is_shared_with(&self.handles[y]))
                .collect(),
            rows: x.rows().ok().map(|rows| rows.rows().to_vec()),
            height: x.rows().ok().map(SelectedRows::height),
            parts: parts(x).iter().map(|part| self.handle(part, met)).collect(),
        }
    }
}

pub(super) fn kind(tensor: &Tensor) -> Kind {
    match &tensor.content {
        Content::Undefined => Kind::Undefined,
        Content::Stored(stored) if stored.meta.dtype == DType::String => Kind::Strings,
        Content::Stored(_) => Kind::Dense,
        Content::Rows(_) => Kind::SelectedRows,
        Content::Array(_) => Kind::Array,
    }
}

pub(super) fn parts(tensor: &Tensor) -> &[Tensor] {
    match &tensor.content {
        Content::Rows(rows) => std::slice::from_ref(rows.value()),
        Content::Array(array) => array.tensors(),
        _ => &[],
    }
}

/// What [`Call::WriteBytes`] writes.
pub(crate) fn count_up(bytes: &mut [u8], first: u8) {
    for (k, byte) in bytes.iter_mut().enumerate() {
        *byte = first.wrapping_add(k as u8);
    }
}
