from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from skyspeck import Detections
from skyspeck.report.detection import Gallery

MARKUP = "</script><img src=x onerror=alert(1)>"
NAMES = ("无人机", MARKUP)
CARD = SimpleNamespace(classes=NAMES, arch="yolov10n", terms="<b>CC0</b>")


def make_gallery(folder, count, saved=3):
    """Each picture has a red speck of class 0 at 0.9, and a find of class 1 at 0.3."""
    (folder / "gallery").mkdir(parents=True)
    gallery = Gallery(folder / "gallery")
    pixels = np.full((400, 600, 3), 90, np.uint8)
    pixels[300:308, 500:508] = (255, 0, 0)
    boxes = np.float32([[500, 300, 508, 308], [20, 20, 60, 50]])
    for number in range(count):
        source = f"/home/me/photos/{number} <i>#?.jpg"
        found = Detections(boxes, np.float32([0.9, 0.3]), np.arange(2), NAMES, 600, 400, source)
        gallery.add(found[: 2 - (number == 1)], folder / f"pictures/{number} #?.jpg")
        if number < saved:
            gallery.save(number, pixels)
    return gallery.write_page(folder / "report.html", CARD, 0.255, "a summary")


def wait_for_text(page, selector, text):
    shows = "([selector, text]) => document.querySelector(selector)?.textContent == text"
    page.wait_for_function(shows, arg=[selector, text])


def wait_for_red_centre(page, selector):
    """Scripts may not read a canvas that shows a file, so this looks at the screen."""
    for _ in range(50):
        shot = np.frombuffer(page.locator(selector).first.screenshot(), np.uint8)
        shown = cv2.imdecode(shot, cv2.IMREAD_COLOR_RGB)
        red, green, _ = shown[shown.shape[0] // 2, shown.shape[1] // 2]
        if red > 200 and green < 60:
            return
    pytest.fail(f"{selector} does not show the speck")


def test_filters_change_counts_and_names_stay_text(tmp_path, open_page):
    path = make_gallery(tmp_path, 3)
    assert "/home/me" not in path.read_text("utf-8")
    page = open_page(path)
    wait_for_text(page, "#shown", "5 finds in 3 pictures")
    assert page.locator("#classes bdi").all_inner_texts() == list(NAMES)
    assert page.locator("#classes b").all_inner_texts() == ["3", "2"]
    assert page.locator("#items .item span").first.inner_text() == "0 <i>#?.jpg"
    assert page.locator("img, i").count() == 0

    page.fill("#conf", "0.9")
    wait_for_text(page, "#shown", "3 finds in 3 pictures")
    page.fill("#conf", "0.3")
    page.locator("#classes input").first.uncheck()
    page.check("#only-finds")
    wait_for_text(page, "#shown", "2 finds in 2 pictures")


def test_crops_zoom_and_pan_work_in_a_moved_folder(tmp_path, open_page):
    make_gallery(tmp_path / "here", 3)
    page = open_page((tmp_path / "here").rename(tmp_path / "there #1") / "report.html")
    page.check("[value=crops]")
    page.wait_for_selector("#items.crops")
    wait_for_red_centre(page, "#items canvas")
    page.click("#items .item")
    wait_for_red_centre(page, "#stage")
    assert page.get_attribute("#annotated", "href") == "pictures/0%20%23%3F.jpg"

    page.keyboard.press("0")
    stage = page.locator("#stage").bounding_box()
    scale = min(stage["width"] / 600, stage["height"] / 400)
    x, y = stage["x"] + stage["width"] / 2, stage["y"] + stage["height"] / 2
    page.mouse.move(x + 204 * scale, y + 104 * scale)
    wait_for_text(page, "#pointed", "无人机 0.90, 8 \u00d7 8 px")
    page.mouse.wheel(0, -600)
    wait_for_text(page, "#fit", f"{100 * scale * np.exp(1.5):.0f}%")
    page.mouse.down()
    page.mouse.move(x, y)
    page.mouse.up()
    wait_for_red_centre(page, "#stage")

    page.keyboard.press("ArrowRight")
    wait_for_text(page, "#viewed", "1 <i>#?.jpg")
    page.keyboard.press("Escape")
    assert page.is_visible("#items")


def test_five_thousand_images_are_shown_a_page_at_a_time(tmp_path, open_page):
    page = open_page(make_gallery(tmp_path, 5000))
    wait_for_text(page, "#shown", "9,999 finds in 5,000 pictures")
    assert page.locator("body *").count() < 400
    page.select_option("#page", label="105 of 105")
    assert page.locator("#items .item").last.inner_text().startswith("4999 ")
    page.fill("#search", "4321")
    wait_for_text(page, "#shown", "2 finds in 1 picture")
    page.check("[value=crops]")
    page.select_option("#order", "worst")
    wait_for_text(page, "#items.crops span", f"{MARKUP} 0.30")
