import numpy as np
import openai
import pytest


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
