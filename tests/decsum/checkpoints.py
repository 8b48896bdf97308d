"""Tiny Hugging Face checkpoints with random weights, saved by `transformers` itself."""

import json

import tokenizers

from revsum_jax.corpus import synthetic


def save_checkpoint(folder, family, **settings):
    """Returns the PyTorch model. Like RoBERTa's, the tokenizer pads with id 1."""
    import torch
    import transformers

    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(unk_token="<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    trainer = tokenizers.trainers.WordLevelTrainer(
        special_tokens=["<s>", "<pad>", "</s>", "<unk>"], show_progress=False
    )
    tokenizer.train_from_iterator((each.review for each in synthetic.reviews(300, 0)), trainer)
    ends = "BertProcessing" if family == "bert" else "RobertaProcessing"
    tokenizer.post_processor = getattr(tokenizers.processors, ends)(("</s>", 2), ("<s>", 0))
    sizes = {
        "vocab_size": tokenizer.get_vocab_size(),
        "hidden_size": 16,
        "intermediate_size": 24,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": 42,
        "pad_token_id": 1,
    }
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **sizes | settings)
    model = transformers.AutoModel.from_config(config).eval()
    with torch.no_grad():  # Biases start at zero, which would hide a misplaced one.
        for parameter in model.parameters():
            parameter += 0.15 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return model


def add_sentence_modules(folder, kinds=("Transformer", "Pooling")):
    (folder / "1_Pooling").mkdir(exist_ok=True)
    files = {
        "modules.json": [{"type": f"sentence_transformers.models.{kind}"} for kind in kinds],
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": True},
        "sentence_bert_config.json": {"max_seq_length": 12},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
