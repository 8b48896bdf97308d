import numpy as np
import pytest

from revsum_jax.decsum.bart import Bart
from revsum_jax.decsum.document import read_documents
from revsum_jax.decsum.settings import Settings
from revsum_jax.errors import UserError
from tests.decsum.checkpoints import save_checkpoint

pytestmark = pytest.mark.slow


def save_parrot(folder, word, repeats):
    """A BART of 42 positions that answers anything with one word, over and over."""
    import transformers

    config = save_checkpoint(folder, "bart", encoder_ffn_dim=8, decoder_ffn_dim=8).config
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    model = transformers.BartForConditionalGeneration(config)
    model.final_logits_bias[0, tokenizer.convert_tokens_to_ids(word)] = 100
    model.generation_config.update(max_new_tokens=repeats, forced_eos_token_id=None)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def test_bart_writes_by_the_checkpoints_settings_and_is_cut_to_the_budget(tmp_path):
    save_parrot(tmp_path, "love", repeats=7)
    groups = [["It broke on the first day. " * 30], [""]]
    too_long, empty = read_documents(groups, lambda texts: np.zeros(len(texts)))
    bart = Bart(str(tmp_path))
    assert bart(too_long, Settings(words=50)) == [" ".join(["love"] * 7)]
    assert bart(too_long, Settings(words=3)) == ["love love love"]
    assert bart(empty, Settings(words=50)) == []


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(UserError, match=f"Can't load {tmp_path} as a BART model"):
        Bart(str(tmp_path))
