"""What the compact tool list costs a model: the JSON that `cockpit mcp` lists, and its instructions.

It is counted with GPT-2's tokenizer, which it downloads from the model hub.
"""

import asyncio
import subprocess
import tempfile

from mcp import Client, StdioServerParameters
from tokenizers import Tokenizer

from tests.support.command import PROGRAM


async def listed(home):
    async with Client(StdioServerParameters(command=PROGRAM, args=["mcp", "--home", home])) as client:
        tools = (await client.list_tools()).tools
        return "".join(each.model_dump_json(by_alias=True, exclude_none=True) for each in tools), client.instructions


def main():
    with tempfile.TemporaryDirectory() as home:
        try:
            texts = asyncio.run(listed(home))
        finally:
            subprocess.run([PROGRAM, "stop", "--home", home], capture_output=True)
    tokenizer = Tokenizer.from_pretrained("openai-community/gpt2").compile()
    tools, instructions = (len(tokenizer.encode(each).ids) for each in texts)
    print(f"the tools: {tools} tokens ({len(texts[0])} characters); the instructions: {instructions} tokens")
    print("aim: under 1000 tokens")


if __name__ == "__main__":
    main()
