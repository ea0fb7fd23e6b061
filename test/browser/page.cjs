// What the tests of the HTML report share. html_test.go writes the page, and names it in PAGE.
const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { after, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const address = pathToFileURL(process.env.PAGE).href;
const browser = chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
after(async () => (await browser).close());

/** Runs a test on a fresh page, which may log no error and ask for nothing. */
function onPage(name, check, { hash = "", ...options } = {}) {
  test(name, async () => {
    const page = await (await browser).newPage({ viewport: { width: 1280, height: 800 }, offline: true, ...options });
    const complaints = [];
    page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(String(error)));
    page.on("request", (request) => request.url().startsWith(address) || complaints.push(request.url()));
    await page.goto(address + hash);
    if (options.javaScriptEnabled !== false) await page.waitForSelector("body:not([aria-busy])");
    await check(page);
    assert.deepEqual(complaints, []);
    await page.close();
  });
}

const sections = (page) => page.locator("section").evaluateAll((all) => all.map((section) => section.id));

const column = (page, id, index) => page.locator(`#${id} tbody td:nth-child(${index + 1})`).allTextContents();

const control = (page, id, name) => page.locator(`#${id}`).getByRole("button", { name, exact: true });

/** Waits for a text, since the page follows links and shows tips a moment after the event. */
async function shows(page, selector, pattern) {
  const element = page.locator(selector);
  await element.filter({ hasText: pattern, visible: true }).first().waitFor({ timeout: 20_000 }).catch(async () => {
    assert.fail(`${selector} does not show ${pattern}, but: ${await element.allTextContents()}`);
  });
}

/** The place in the window at shares of a timeline canvas's plotting area. */
async function placeOn(canvas, across, down) {
  const [gutter, axis] = [120, 20];
  await canvas.scrollIntoViewIfNeeded();
  const box = await canvas.boundingBox();
  return [box.x + gutter + across * (box.width - gutter - 1), box.y + axis + down * (box.height - axis - 1)];
}

async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 2 });
  await page.mouse.up();
}

module.exports = { column, control, drag, onPage, placeOn, sections, shows };
