"""Changing product on the Lines page."""

import os

from playwright.sync_api import expect

from tests.helpers import served, signed_in, write


def test_an_operator_changes_the_product_and_each_has_its_own_queues(page, tmp_path, model_folder, examples):
    recipes = {"flange": f"model: {model_folder}\nrisk: assist", "nut": ""}
    files = [
        write(tmp_path / f"{n}.yaml", f"line: press\nproduct: {n}\n{more}".encode()) for n, more in recipes.items()
    ]

    def change_over(product):
        page.get_by_label("Next product").select_option(product)
        page.get_by_role("button", name="Change over").click()
        page.get_by_role("dialog").get_by_role("button", name="Change over").click()
        expect(card).to_contain_text(f"Product {product}")
        expect(card).to_contain_text("Running")
        client.post("/lines/press/frames", content=examples["pass"].read_bytes())

    def photograph(name):
        if folder := os.environ.get("SIGHTGATE_SCREENSHOTS"):
            card.screenshot(path=f"{folder}/{name}.png")

    with served(tmp_path / "state", *(word for file in files for word in ("--recipe", file))) as (_, client):
        origin, (name, value) = str(client.base_url), signed_in(tmp_path / "state", "reviewer")["Cookie"].split("=")
        page.context.add_cookies([{"name": name, "value": value, "url": origin}])
        page.goto(origin)
        card = page.get_by_role("region", name="press")
        expect(card).to_contain_text("no product has been chosen")
        client.post("/lines/press/frames", content=examples["pass"].read_bytes())
        expect(card).to_contain_text("The line was changing product")
        photograph("no-product")
        change_over("nut")
        change_over("flange")
        expect(card.get_by_role("link", name="1 flange to review")).to_be_visible()
        photograph("products")
        card.get_by_role("link", name="1 nut to label").click()
        expect(page.locator(".tile")).to_have_count(1)
        page.goto(f"{origin}/models")
        expect(page.get_by_role("heading", level=2)).to_have_text(["press:flange", "press:nut"])
