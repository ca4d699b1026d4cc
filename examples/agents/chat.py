"""A chat that remembers, around any OpenAI-compatible endpoint. It reads one prompt from each line of input.

pip install openai
OPENAI_BASE_URL=http://localhost:11434/v1 OPENAI_API_KEY=none python examples/agents/chat.py MODEL
"""

import argparse
import sys
from uuid import uuid4

from openai import OpenAI, OpenAIError

from llmwiki import LlmwikiError, Wiki


def chat(wiki, client, model, prompts):
    session = str(uuid4())
    messages = [{"role": "system", "content": f"You are a helpful assistant.\n\n{wiki.start_conversation(session)}"}]
    for prompt in prompts:
        memory = wiki.before_turn(prompt, session)
        # Memory joins the new message and stays there. Earlier messages never change, so prompt caching works.
        messages.append({"role": "user", "content": f"{memory.text}\n\n{prompt}".lstrip()})
        answer = client.chat.completions.create(model=model, messages=messages).choices[0].message.content or ""
        messages.append({"role": "assistant", "content": answer})
        print(answer, flush=True)
        wiki.after_turn(answer, session, host="chat")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--vault", help="by default, the configured vault")
    options = parser.parse_args()
    try:
        with Wiki(options.vault) as wiki:
            chat(wiki, OpenAI(), options.model, filter(None, map(str.strip, sys.stdin)))
    except (LlmwikiError, OpenAIError) as error:
        sys.exit(str(error))
