import sqlite3
from contextlib import closing

import numpy as np
import openai
import pytest
from platformdirs import user_cache_path

from harness import needs
from locum.estate.config import gateway
from locum_gateway.encoder import Examples, SentenceEncoder, fetch


@pytest.fixture
def client(demo):
    with openai.OpenAI(base_url=demo.url("gateway") + "/v1", api_key=demo.token("rep", "llm"), max_retries=0) as client:
        yield client


def test_the_stock_client_gets_vectors_that_carry_meaning(client):
    texts = ["a small dog", "a little puppy", "quarterly tax return"]
    packed, floats = (
        np.array([each.embedding for each in client.embeddings.create(model="embed", input=texts, **how).data])
        for how in ({}, {"encoding_format": "float"})
    )
    assert packed.shape == (3, 384)
    assert np.allclose(packed, floats)
    assert packed[0] @ packed[1] > 0.6 > 0.2 > packed[0] @ packed[2]


def test_token_ids_get_an_error_that_names_the_fix(client):
    with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length=False"):
        client.embeddings.create(model="embed", input=[[1, 2, 3]])


def test_without_a_chat_model_the_error_says_how_to_get_one(client):
    assert [model.id for model in client.models.list()] == ["embed"]
    with pytest.raises(openai.NotFoundError, match="--model-url"):
        client.chat.completions.create(model="chat", messages=[{"role": "user", "content": "hi"}])


def test_without_its_encoder_the_gateway_says_why(library):
    asked = {"model": "embed", "input": "a"}
    response = library.send("POST", "gateway", "/v1/embeddings", library.token("ada", "llm"), json=asked)
    assert (response.status_code, response.json()["error"]["code"]) == (503, "encoder_unavailable")


@pytest.mark.parametrize("usable", [True, False])
def test_examples_are_encoded_once_and_outlast_the_process_where_they_can(tmp_path, usable):
    needs.encoder()
    encoder, file, texts = (
        SentenceEncoder(fetch(gateway.Encoder())),
        tmp_path / "examples.db",
        ["a dog", "a tax return", "a dog"],
    )
    file.write_text("" if usable else "This is no database. " * 100)
    examples = Examples(file)
    for _ in range(2):
        vectors, tokens = encoder.encode_examples(texts, examples)
        assert (np.array_equal(vectors, encoder.encode(texts)[0]), tokens) == (True, encoder.encode(texts)[1])
    examples.remember({b"key": (b"vector", 3)})
    assert Examples(file).recall([b"key", b"other"]) == ({b"key": (b"vector", 3)} if usable else {})


def test_a_users_words_are_not_kept_among_the_examples(client):
    def kept():
        with closing(sqlite3.connect(user_cache_path("locum") / "examples.db")) as connection:
            return {vector for (vector,) in connection.execute("SELECT vector FROM examples")}

    vector = client.embeddings.create(model="embed", input="words that are mine alone").data[0].embedding
    assert kept()
    assert np.array(vector, np.float32).tobytes() not in kept()
