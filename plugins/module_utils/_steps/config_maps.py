"""Edit one key of a ConfigMap, and put it back."""

from __future__ import annotations

from typing import Any

from .._kube_api import Api, ApiError
from .._orders import Args
from .._text import guard, splice
from .base import Change, StepError, Untouched, undo_step


def _read_key(args: Args) -> tuple[Api, str, Any, str]:
    api, path = Api(args["kubeconfig"], 10), f"/api/v1/namespaces/{args['namespace']}/configmaps/{args['name']}"
    item = api.get(path)
    return api, path, item, ((item or {}).get("data") or {}).get(args["key"], "")


def _write_key(api: Api, path: str, item: Any, key: str, text: str, with_map: bool = False) -> None:
    """One key only: controllers keep other keys of the same object. CoreDNS cannot import an empty one, so that goes.

    `with_map` deletes the ConfigMap along with its last key.
    """
    folder, _, name = path.rpartition("/")
    try:
        if item is None:
            api.request("POST", folder, {"metadata": {"name": name}, "data": {key: text}})
            return
        unchanged = {"resourceVersion": item["metadata"]["resourceVersion"]}
        if with_map and not text and list(item["data"]) == [key] and not item.get("binaryData"):
            api.request("DELETE", path, {"preconditions": unchanged})
        else:
            api.request("PATCH", path, {"metadata": unchanged, "data": {key: text or None}})
    except ApiError as error:
        if error.status == 409:
            raise Untouched(f"ConfigMap {name} was edited meanwhile, so it was left as it is.") from None
        raise


def edit_config_map(args: Args) -> Change | None:
    api, path, item, before = _read_key(args)
    # A key that was not there has no guard.
    if guard(before) != (args["guard"] or guard("")):
        raise StepError(
            f"ConfigMap {args['name']} was edited after it was read. Run again to plan from its new contents."
        )
    after = splice(before, args["splices"])
    if after == before:
        return None
    place = {key: args[key] for key in ("kubeconfig", "namespace", "name", "key")}
    undo = undo_step("restore_config_map", text=before, written=guard(after), created=item is None, **place)
    return Change(lambda: _write_key(api, path, item, args["key"], after), [undo])


def restore_config_map(args: Args) -> Change | None:
    api, path, item, current = _read_key(args)
    if current == args["text"]:
        return None
    if guard(current) != args["written"]:
        raise StepError(f"ConfigMap {args['name']} has been edited since the repair, so it was left as it is.")
    return Change(lambda: _write_key(api, path, item, args["key"], args["text"], args.get("created", False)), [])
