// The trace that TestPageOfATrace writes. It lasts 10 ms, and its first kernel runs from 1 ms to 5 ms.
const assert = require("node:assert/strict");
const { column, control, drag, onPage, placeOn, sections, shows } = require("./page.cjs");

const markup = process.env.MARKUP;
const view = "#timeline .controls [aria-live]";

onPage("names stay text, and sections without data are left out", async (page) => {
  assert.deepEqual(await sections(page), ["findings", "time", "timeline", "kernels", "ranks", "gpu", "operators", "ranges"]);
  assert.equal(await page.textContent("h1"), "<b>traces");
  await page.locator("#kernels tbody button").first().click();
  assert.equal((await column(page, "kernels", 0))[0], `Cijk ${markup}`);
  assert.deepEqual([await column(page, "operators", 0), await column(page, "ranges", 0)], [[`operator ${markup}`], [`range ${markup}`]]);
  await page.mouse.move(...(await placeOn(page.locator(".tracks canvas"), 0.3, 0.8)));
  await shows(page, "#tip", `Cijk ${markup}`);
  assert.equal(await page.locator("#injected, img, b").count(), 0);
  assert.match(await page.getAttribute("meta[http-equiv]", "content"), /^default-src 'none'; script-src 'sha256-[^ ]+';/);
});

onPage("a table sorts by value, filters and pages", async (page) => {
  await control(page, "kernels", "calls").click();
  assert.deepEqual((await column(page, "kernels", 1)).slice(0, 3), ["30", "29", "28"]);
  await control(page, "kernels", "total").press("Enter");
  assert.deepEqual((await column(page, "kernels", 2)).slice(0, 2), ["4.00 ms", "300 µs"]);
  await page.keyboard.press("Enter");
  assert.deepEqual((await column(page, "kernels", 2)).slice(8, 11), ["90.0 µs", "100 µs", "110 µs"]);
  assert.match(await page.textContent("#kernels th[aria-sort=ascending]"), /total/);
  await control(page, "kernels", "Show more").click();
  assert.equal((await column(page, "kernels", 0)).length, 31);
  await page.locator("#kernels").getByLabel("Filter").fill("LIB::kernel3");
  assert.deepEqual(await column(page, "kernels", 0), ["kernel3<float>", "kernel30<float>"]);
});

onPage("the heat map zooms into the timeline by mouse", async (page) => {
  const [heat, tracks] = [page.locator("canvas.heat"), page.locator(".tracks canvas")];
  for (const [across, share] of [[0.05, 0], [0.3, 100]]) {
    await page.mouse.move(...(await placeOn(heat, across, 0.5)));
    await shows(page, "#tip", `GPU computing: ${share}%`);
  }
  await page.mouse.click(...(await placeOn(heat, 0.5, 0.5)));
  await shows(page, view, /from 3.7\d ms for 2.50 ms/);
  await control(page, "timeline", "Show all").click();
  await drag(page, await placeOn(heat, 0.8, 0.5), await placeOn(heat, 0.9, 0.5));
  await shows(page, view, /from [78].\d+ ms for (1.00 ms|99\d µs)/);
  await page.mouse.click(...(await placeOn(tracks, 0.405, 0.8)));
  await shows(page, view, /for 20.0 µs/);
  await page.mouse.move(...(await placeOn(tracks, 0.5, 0.8)));
  await shows(page, "#tip", /^kernel26<float>10.0 µs from 8.4\d* ms/);
});

onPage("the keyboard alone reaches the timeline and reads it", async (page) => {
  const focused = () => page.evaluate(() => document.activeElement.getAttribute("aria-label") ?? document.activeElement.textContent);
  const tabTo = async (name) => {
    for (let presses = 0; (await focused()) !== name; presses++) {
      assert.ok(presses < 20, `Tab does not reach ${name}`);
      await page.keyboard.press("Tab");
    }
  };
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await tabTo("Timeline");
  await press("Enter");
  await tabTo("Heat map of ranks by time");
  await press("+", "ArrowRight");
  await shows(page, view, /from 3.75 ms for 5.00 ms/);
  await press("0", "Tab", "ArrowDown");
  await shows(page, "#tip", `range ${markup}`);
  await press("ArrowDown", "ArrowDown", "ArrowRight");
  await shows(page, "#tip", /^kernel1<float>10.0 µs from 5.0* ms/);
  await press("Enter");
  await shows(page, view, /for 20.0 µs/);
});

onPage("the theme follows the system and a button, and text has contrast in both", async (page) => {
  const luminances = () => page.locator("h1, h2, .caption, section a, th button").evaluateAll((elements) => {
    const luminance = (text) => text.match(/\d+/g).slice(0, 3).reduce((sum, part, i) => sum + [0.2126, 0.7152, 0.0722][i] * ((part / 255 + 0.055) / 1.055) ** 2.4, 0);
    const background = luminance(getComputedStyle(document.querySelector("section")).backgroundColor);
    return { background, texts: elements.map((element) => luminance(getComputedStyle(element).color)) };
  });
  const pictures = [];
  for (const [isDark, toggle] of [[true, "Light"], [false, "Dark"]]) {
    const { background, texts } = await luminances();
    assert.equal(background < 0.5, isDark);
    for (const text of texts) assert.ok((Math.max(text, background) + 0.05) / (Math.min(text, background) + 0.05) >= 4.5);
    pictures.push(await page.locator("canvas.heat").evaluate((canvas) => canvas.toDataURL()));
    await page.getByRole("button", { name: toggle }).click();
  }
  assert.notEqual(pictures[0], pictures[1]);
}, { colorScheme: "dark" });
