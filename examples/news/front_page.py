"""What a site's server does for a reader: get a list, say that it was shown, and report a click.

python examples/news/front_page.py http://127.0.0.1:6066/v1 USER
"""

import json
import sys
from urllib.request import Request, urlopen


def post(url: str, body: object) -> dict:
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request) as response:
        return json.load(response)


api, user_id = sys.argv[1:]
shown = post(f"{api}/recommendations", {"user_id": user_id, "k": 3})
item_ids = [place["item_id"] for place in shown["items"]]
sent_by = {"user_id": user_id, "list_id": shown["list_id"]}
post(f"{api}/events", sent_by | {"type": "impression", "item_ids": item_ids})
post(f"{api}/events", sent_by | {"type": "click", "item_id": item_ids[0]})
print(f"Showed {', '.join(item_ids)} from the variant {shown['variant']}, and clicked the first.")
