//! A Llama-style decoder for one sequence, which leaves its keys and values to the caller.

use candle_core::{DType, Module, Result, Tensor};
use candle_nn::rotary_emb::rope_thd;
use candle_nn::{Embedding, Linear, RmsNorm, VarBuilder, embedding, linear_no_bias, rms_norm};
use serde::Deserialize;
use setitem::interop::candle::SetItem;
use setitem::ix;

#[derive(Deserialize)]
pub struct Config {
    pub eos_token_id: u32,
    pub num_hidden_layers: usize,
    pub num_key_value_heads: usize,
    num_attention_heads: usize,
    hidden_size: usize,
    intermediate_size: usize,
    vocab_size: usize,
    rms_norm_eps: f64,
    rope_theta: f32,
    tie_word_embeddings: bool,
}

impl Config {
    pub fn head_dim(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }
}

pub struct Model {
    pub config: Config,
    embedding: Embedding,
    layers: Vec<Layer>,
    norm: RmsNorm,
    head: Linear,
}

struct Layer {
    attention_norm: RmsNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    mlp_norm: RmsNorm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Layer {
    fn load(config: &Config, weights: VarBuilder) -> Result<Self> {
        let (hidden, inner) = (config.hidden_size, config.intermediate_size);
        let shared = config.num_key_value_heads * config.head_dim();
        let linear = |from, to, name| linear_no_bias(from, to, weights.pp(name));
        let norm = |name| rms_norm(hidden, config.rms_norm_eps, weights.pp(name));
        Ok(Self {
            attention_norm: norm("input_layernorm")?,
            query: linear(hidden, hidden, "self_attn.q_proj")?,
            key: linear(hidden, shared, "self_attn.k_proj")?,
            value: linear(hidden, shared, "self_attn.v_proj")?,
            output: linear(hidden, hidden, "self_attn.o_proj")?,
            mlp_norm: norm("post_attention_layernorm")?,
            gate: linear(hidden, inner, "mlp.gate_proj")?,
            up: linear(hidden, inner, "mlp.up_proj")?,
            down: linear(inner, hidden, "mlp.down_proj")?,
        })
    }
}

impl Model {
    pub fn load(config: Config, weights: VarBuilder) -> Result<Self> {
        let (hidden, vocabulary) = (config.hidden_size, config.vocab_size);
        let embedding = embedding(vocabulary, hidden, weights.pp("model.embed_tokens"))?;
        let layer = |at| Layer::load(&config, weights.pp("model.layers").pp(at));
        Ok(Self {
            layers: (0..config.num_hidden_layers)
                .map(layer)
                .collect::<Result<_>>()?,
            norm: rms_norm(hidden, config.rms_norm_eps, weights.pp("model.norm"))?,
            head: if config.tie_word_embeddings {
                Linear::new(embedding.embeddings().clone(), None)
            } else {
                linear_no_bias(hidden, vocabulary, weights.pp("lm_head"))?
            },
            embedding,
            config,
        })
    }

    /// The likeliest successor of each of `tokens`, which start at `position` in the text and follow `cached` tokens.
    ///
    /// `remember` takes a layer's number and its new keys and values, and returns all that it has of both.
    pub fn predict(
        &self,
        tokens: &[u32],
        position: usize,
        cached: usize,
        mut remember: impl FnMut(usize, [Tensor; 2]) -> Result<[Tensor; 2]>,
    ) -> Result<Vec<u32>> {
        let device = self.embedding.embeddings().device();
        let (count, dim, groups) = (
            tokens.len(),
            self.config.head_dim(),
            self.config.num_key_value_heads,
        );
        let mask = Tensor::zeros((count, cached + count), DType::F32, device)?;
        for row in 0..count {
            mask.fill_at(&ix![row, cached + row + 1:], f32::NEG_INFINITY)?;
        }
        let angles = (position..position + count).flat_map(|at| {
            (0..dim)
                .step_by(2)
                .map(move |pair| at as f32 / self.config.rope_theta.powf(pair as f32 / dim as f32))
        });
        let angles = Tensor::from_iter(angles, device)?.reshape((count, dim / 2))?;
        let (cos, sin) = (angles.cos()?, angles.sin()?);
        let by_head = |x: Tensor| x.reshape((count, (), dim))?.transpose(0, 1);
        let rotated = |x: Tensor| by_head(rope_thd(&x.reshape((1, count, (), dim))?, &cos, &sin)?);

        let mut x = self.embedding.forward(&Tensor::new(tokens, device)?)?;
        for (number, layer) in self.layers.iter().enumerate() {
            let normed = x.apply(&layer.attention_norm)?;
            let new = [
                rotated(normed.apply(&layer.key)?)?,
                by_head(normed.apply(&layer.value)?)?,
            ];
            let [keys, values] = remember(number, new)?;
            // The query heads that share keys become rows of one matrix.
            let queries = rotated(normed.apply(&layer.query)?)?.reshape((groups, (), dim))?;
            let scores = (queries.matmul(&keys.t()?)? / (dim as f64).sqrt())?;
            let masked = scores
                .reshape(((), count, cached + count))?
                .broadcast_add(&mask)?;
            let weights = candle_nn::ops::softmax_last_dim(&masked)?.reshape(scores.shape())?;
            let heads = weights.matmul(&values)?.reshape(((), count, dim))?;
            x = (x + heads
                .transpose(0, 1)?
                .reshape((count, ()))?
                .apply(&layer.output)?)?;

            let normed = x.apply(&layer.mlp_norm)?;
            let gated = (normed.apply(&layer.gate)?.silu()? * normed.apply(&layer.up)?)?;
            x = (x + gated.apply(&layer.down)?)?;
        }
        x.apply(&self.norm)?.apply(&self.head)?.argmax(1)?.to_vec1()
    }
}
