// A simulated run of 10,000 ranks, of which rank 6363 is slow.
const assert = require("node:assert/strict");
const { column, control, onPage, placeOn, shows } = require("./page.cjs");

const view = "#timeline .controls [aria-live]";

onPage("one slow rank among 10,000 can be seen, reached and sorted to the top", async (page) => {
  await shows(page, ".finding h3", /^rank 6363 /);
  await shows(page, "#timeline .note", /\d+ of the 10000 ranks have a timeline/);
  assert.ok((await page.locator("*").count()) < 5000);

  const heat = page.locator("canvas.heat");
  const palest = await heat.evaluate((canvas) => {
    const [top, height] = [21, canvas.height - 23];
    const { data, width } = canvas.getContext("2d").getImageData(130, top, canvas.width - 140, height);
    const blues = Array.from({ length: height }, (_, y) => data.subarray(4 * y * width, 4 * (y + 1) * width).reduce((sum, part, i) => sum + (i % 4 === 2 ? part : 0), 0));
    return (blues.indexOf(Math.max(...blues)) + 2.5) / (height + 2);
  });
  await page.mouse.click(...(await placeOn(heat, 0.5, palest)));
  await shows(page, view, /Ranks 6356 to 6371/);
  assert.equal(await page.getByLabel("Go to rank").inputValue(), "6363");
  await page.locator(".tracks canvas").press("ArrowRight");
  await shows(page, "#tip", /^MPI_.*rank 63\d\d, calls/);

  await page.getByLabel("Go to rank").fill("4242");
  await page.keyboard.press("Enter");
  await shows(page, "#timeline .note", "This file has no timeline of rank 4242");
  await page.getByRole("link", { name: "Timeline: rank 6363" }).click();
  await shows(page, view, /Ranks 6356 to 6371/);

  await control(page, "ranks", "rank").click();
  assert.equal((await column(page, "ranks", 0))[0], "0");
  await control(page, "ranks", "caused").click();
  assert.equal((await column(page, "ranks", 0))[0], "6363 ◀");

  await shows(page, "#matrix .note", "Each cell sums 100 senders by 100 receivers");
  for (const key of ["+", "+", "+", "+", "ArrowRight"]) await page.locator("#matrix canvas").press(key);
  await shows(page, "#tip", /From rank \d+ to rank \d+3.1\d MiB in 100 messages/);
});
