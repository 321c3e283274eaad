//! Greedy generation with a KV cache that is appended to, rolled back and slid. It runs once for each kind of cache in
//! `cache.rs`, checks that the tokens are equal, and prints what each cache cost.
//!
//! `cargo run --release -p example-generate [MODEL [PROMPT]]`, where the model is a folder or a name on the hub.

mod cache;
mod files;
mod model;

use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, ensure};
use cache::{Cache, Concatenated, WithSetitem, WithSliceSet};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use model::Model;
use tokenizers::Tokenizer;

const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const PROMPT: &str = "Write a long story about a lighthouse keeper who finds a map.";

const MAX_NEW_TOKENS: usize = 192;
/// The most tokens that the cache holds.
const WINDOW: usize = 128;
/// The first tokens stay when the window slides, since attention leans on them.
const PINNED: usize = 4;
const SLIDE_BY: usize = 16;
const MAX_DRAFT: usize = 3;

#[derive(Default)]
struct Run {
    tokens: Vec<u32>,
    rolled_back: usize,
    slides: usize,
    in_cache: Duration,
}

/// A guess at the next tokens: what followed the last two when they were last seen together.
fn draft(text: &[u32]) -> &[u32] {
    let last_two = &text[text.len().saturating_sub(2)..];
    let earlier = text[..text.len() - 1]
        .windows(2)
        .rposition(|pair| pair == last_two);
    earlier.map_or(&[], |at| &text[at + 2..text.len().min(at + 2 + MAX_DRAFT)])
}

fn generate<C: Cache>(model: &Model, prompt: &[u32]) -> Result<Run> {
    let config = &model.config;
    let shape = (config.num_key_value_heads, WINDOW, config.head_dim());
    // Ones touch every page now, where zeros would leave that to the timed writes.
    let empty = || Tensor::ones(shape, DType::F32, &Device::Cpu).map(C::new);
    let layers = (0..config.num_hidden_layers).map(|_| Ok([empty()?, empty()?]));
    let mut caches: Vec<[C; 2]> = layers.collect::<Result<_>>()?;

    let (mut run, mut text) = (Run::default(), prompt.to_vec());
    // The model has read `text[..read]`, and the cache holds `cached` of those tokens.
    let (mut read, mut cached) = (0, 0);
    while run.tokens.len() < MAX_NEW_TOKENS && !run.tokens.contains(&config.eos_token_id) {
        let guess = draft(&text).to_vec();
        let input = [&text[read..], &guess].concat();
        if cached + input.len() > WINDOW {
            let started = Instant::now();
            for cache in caches.iter_mut().flatten() {
                cache.slide(PINNED + SLIDE_BY..cached, PINNED)?;
            }
            run.in_cache += started.elapsed();
            run.slides += 1;
            cached -= SLIDE_BY;
        }
        let predicted = model.predict(&input, read, cached, |layer, [new_keys, new_values]| {
            let (started, [keys, values]) = (Instant::now(), &mut caches[layer]);
            let all = [
                keys.append(cached, &new_keys)?,
                values.append(cached, &new_values)?,
            ];
            run.in_cache += started.elapsed();
            Ok(all)
        })?;

        // The guess stands as far as the model agrees with it. The rest is rolled back.
        let predicted = &predicted[input.len() - guess.len() - 1..];
        let is_right =
            |(ours, theirs): &(&u32, &u32)| ours == theirs && **ours != config.eos_token_id;
        let right = guess.iter().zip(predicted).take_while(is_right).count();
        let kept = input.len() - (guess.len() - right);
        (read, cached) = (read + kept, cached + kept);
        run.rolled_back += guess.len() - right;
        run.tokens.extend(&predicted[..=right]);
        text.extend(&predicted[..=right]);
    }
    Ok(run)
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let name = arguments.next().unwrap_or_else(|| MODEL.to_owned());
    let request = arguments.next().unwrap_or_else(|| PROMPT.to_owned());
    let read = |file| {
        let path = files::locate(&name, file)?;
        std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let config = serde_json::from_slice(&read("config.json")?)
        .context("not the config.json of a Llama model")?;
    let tokenizer = Tokenizer::from_bytes(read("tokenizer.json")?).map_err(Error::msg)?;
    let chat = format!("<|im_start|>user\n{request}<|im_end|>\n<|im_start|>assistant\n");
    let encoded = tokenizer.encode(chat, false).map_err(Error::msg)?;
    let (prompt, limit) = (encoded.get_ids(), WINDOW - MAX_DRAFT);
    ensure!(
        prompt.len() <= limit,
        "the prompt has {} tokens, and {limit} fit",
        prompt.len()
    );
    let weights = VarBuilder::from_buffered_safetensors(
        read("model.safetensors")?,
        DType::F32,
        &Device::Cpu,
    )?;
    let model = Model::load(config, weights)?;

    let expected = generate::<Concatenated>(&model, prompt)?;
    println!(
        "{}\n",
        tokenizer
            .decode(&expected.tokens, true)
            .map_err(Error::msg)?
    );
    let Run {
        tokens,
        rolled_back,
        slides,
        ..
    } = &expected;
    println!(
        "{} tokens, {rolled_back} rolled back, {slides} slides.\n",
        tokens.len()
    );
    let micros_per_token = |cache: &str, run: &Run| {
        ensure!(run.tokens == *tokens, "the tokens from {cache} differ");
        Ok(run.in_cache.as_secs_f64() * 1e6 / tokens.len() as f64)
    };
    let ours = micros_per_token(WithSetitem::NAME, &generate::<WithSetitem>(&model, prompt)?)?;
    let with_slice_set = generate::<WithSliceSet>(&model, prompt)?;
    println!("| work | with setitem, µs | without, µs | × as fast |\n|---|--:|--:|--:|");
    for (cache, run) in [
        (WithSliceSet::NAME, &with_slice_set),
        (Concatenated::NAME, &expected),
    ] {
        let theirs = micros_per_token(cache, run)?;
        println!(
            "| A KV cache for one token, beside candle's `{cache}` | {ours:.1} | {theirs:.1} | {:.2} |",
            theirs / ours
        );
    }
    println!("\nAll three gave the same tokens.");
    Ok(())
}
