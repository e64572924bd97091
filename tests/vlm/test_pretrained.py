"""Each family's cached and batched paths, against transformers' plain passes over a tiny random model."""

import copy
import json

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from capmend.errors import ResourceError
from capmend.vlm import Prompt, pretrained, untested

SPECIAL = {
    "image_token": "<image>", "video_token": "<video>", "boi_token": "<boi>", "eoi_token": "<eoi>",
    "fake_image_token": "<fake_token_around_image>", "global_image_token": "<global-img>",
}  # fmt: skip
IMAGE, VIDEO, BOI, EOI = range(3, 7)
SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = SMALL | {"vocab_size": 320, "num_key_value_heads": 1, "head_dim": 16, "initializer_range": 0.3}
TEXT |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
TOWER = SMALL | {"image_size": 32, "patch_size": 8}
SQUARE = {"height": 32, "width": 32}
MROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}}
QWEN = {"image_token_id": IMAGE, "video_token_id": VIDEO, "vision_start_token_id": BOI}
QWEN |= {"text_config": TEXT | MROPE}
QWEN_TOWER = {"depth": 1, "hidden_size": 32, "num_heads": 2, "patch_size": 14}
QWEN_PIXELS = "Qwen2VLImageProcessorPil", {}, {}, "<boi><image><eoi>"
# For each: its configuration, its image processor with settings, its processor's settings, its image's mark.
FAMILIES = {
    "qwen2_vl": (QWEN | {"vision_config": QWEN_TOWER | {"embed_dim": 32}}, *QWEN_PIXELS),
    "qwen2_5_vl": (
        QWEN | {"vision_config": QWEN_TOWER | {"out_hidden_size": 32, "intermediate_size": 32}},
        *QWEN_PIXELS,
    ),
    "qwen3_vl": (
        QWEN | {"vision_config": QWEN_TOWER | {"out_hidden_size": 32, "deepstack_visual_indexes": [0]}},
        *QWEN_PIXELS,
    ),
    "gemma3": (
        {"text_config": TEXT | {"sliding_window": 24}, "vision_config": TOWER}
        | {"mm_tokens_per_image": 4, "image_token_index": IMAGE},
        *("Gemma3ImageProcessorPil", {"size": SQUARE}, {"image_seq_length": 4}, "<boi>"),
    ),
    "llava": (
        {"text_config": TEXT, "vision_config": TOWER, "image_token_index": IMAGE},
        *("CLIPImageProcessorPil", {"size": SQUARE, "crop_size": SQUARE}),
        *({"patch_size": 8}, "<image>"),
    ),
    "mllama": (
        {"text_config": TEXT | {"cross_attention_layers": [1]}, "image_token_index": IMAGE}
        | {
            "vision_config": TOWER
            | {"num_global_layers": 1, "intermediate_layers_indices": [0], "vision_output_dim": 64}
        },
        *("MllamaImageProcessorPil", {"size": SQUARE}, {}, "<image>"),
    ),
    "smolvlm": (
        {"text_config": TEXT, "vision_config": TOWER, "image_token_id": IMAGE, "pad_token_id": 0},
        *("SmolVLMImageProcessorPil", {"max_image_size": {"longest_edge": 32}}),
        *({"image_seq_len": 4}, "<image>"),
    ),
}
NOISE = np.random.default_rng(0).integers(0, 256, (140, 140, 3), dtype=np.uint8)
PICTURES = [Image.fromarray(NOISE[:30]), Image.fromarray(NOISE[:, 28:] // 2)]
QUESTIONS = ["A dog?", "Is there a red bus in the image?", "Is it?"]


def tiny(folder, family, ending="Bot:\n"):
    """Saved and opened as a user's own would be. It has no chat template if `ending` is None."""
    settings, pixels, sizes, extra, mark = FAMILIES[family]
    names = ["<pad>", "<s>", "</s>", *SPECIAL.values(), *sorted(pre_tokenizers.ByteLevel.alphabet())]
    letters = Tokenizer(models.BPE({name: i for i, name in enumerate(names)}, []))
    letters.pre_tokenizer, letters.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    tf.PreTrainedTokenizerFast(
        tokenizer_object=letters,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens=SPECIAL,
    ).save_pretrained(folder)
    getattr(tf, pixels)(**sizes).save_pretrained(folder)
    (folder / "processor_config.json").write_text(json.dumps(extra))
    if ending:
        template = "<s>User:" + mark + "{{ messages[0].content[1].text }}</s>{{ " + json.dumps(ending) + " }}"
        (folder / "chat_template.jinja").write_text(template)
    torch.manual_seed(0)
    model = tf.AutoModelForImageTextToText.from_config(
        tf.AutoConfig.for_model(family, **copy.deepcopy(settings))
    )
    for weights in model.parameters():  # gates and projections that start at zero would hide the image
        if not weights.any():
            torch.nn.init.normal_(weights, std=0.3)
    model.save_pretrained(folder)
    return untested(str(folder), torch.device("cpu"), exact=True)


def plain(model, picture, request):
    processor, _ = model.loaded
    message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": request}]}
    text = processor.apply_chat_template([message], add_generation_prompt=True)
    return processor(text=[text], images=[[picture]], add_special_tokens=False, return_tensors="pt")


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_cached_images_and_batches_give_what_plain_passes_do(tmp_path, family, monkeypatch):
    model = tiny(tmp_path, family)
    network, views = model.loaded[1], [model.look(picture) for picture in PICTURES]
    firsts = [view.ask(QUESTIONS[:1]) for view in views]  # both are cached before either is read again
    assert firsts[0] != pytest.approx(firsts[1], abs=1e-3)
    monkeypatch.setattr(pretrained, "CPU_ROOM", 2**17)  # for two rows or so
    for view, picture in zip(views, PICTURES, strict=True):
        found = dict(view.distributions([view.turn(question) for question in QUESTIONS]))
        for question in QUESTIONS:
            expected = network(**plain(model, picture, question)).logits[0, -1].log_softmax(0)
            assert found[view.turn(question)] == pytest.approx(expected.numpy(), abs=1e-3)

    prompts = [Prompt(QUESTIONS[0], 3), Prompt(QUESTIONS[1], 5)]
    for reply, picture, prompt in zip(model.write(views, prompts), PICTURES, prompts, strict=True):
        inputs, options = (
            plain(model, picture, prompt.request),
            {"output_logits": True, "return_dict_in_generate": True},
        )
        steps = network.generate(**inputs, max_new_tokens=prompt.most_tokens, **options).logits
        assert reply.chances == pytest.approx([float(step.softmax(1).max()) for step in steps], abs=1e-4)


def test_a_template_that_thinks_gets_an_empty_thought(tmp_path):
    view = tiny(tmp_path, "llava", "Bot:<think>\n").look(PICTURES[0])
    assert view.text(view.turn("A dog?", "Yes")) == "A dog?Bot:<think>\n\n</think>\n\nYes"


def test_a_model_without_a_template_is_asked_as_llava_is(tmp_path):
    view = tiny(tmp_path, "llava", None).look(PICTURES[0])
    assert view.chat(Prompt("A <image>dog?", 1, "Yes")) == "USER: <image>\nA dog? ASSISTANT: Yes"
    assert np.isfinite(view.ask(["A dog?"])).all()


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    def lacking(*_, **__):
        raise ImportError("TimmWrapperModel requires the timm library")

    model = tiny(tmp_path, "llava")
    monkeypatch.setattr(tf.AutoModelForImageTextToText, "from_pretrained", lacking)
    with pytest.raises(ResourceError, match=r"capmend\[vlm\].*timm"):
        model.look(PICTURES[0])
