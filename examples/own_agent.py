"""Palate with one more Faust agent, which prints each user's top item whenever it is published.

Run it in place of `palate worker`, from this folder: faust -A own_agent worker
"""

import json

from palate_service.app import app

recommendations = app.topic(f"{app.conf.id}.recommendations", key_type=str)


@app.agent(recommendations)
async def top_items(lists):
    """Print the first item of every list."""
    async for user_id, published in lists.items():
        items = published["items"] if published else []  # a null means that the user is erased
        print(json.dumps({user_id: items[0]["item_id"] if items else None}), flush=True)
