// Loaded into OMP by finis behind the gateway, which has already retried. No
// setting keeps OMP from repeating a failed call for a minute, except after a
// status that it takes as final: 424 here, which is pirpc.NoRetry.
const wrapped = Symbol.for("finis.noretry");

export default function () {
  const plain = globalThis.fetch;
  if (plain[wrapped]) return; // each sub-agent loads this again
  const gateway = process.env.FINIS_GATEWAY_URL + "/v1";

  const once = async (input, init) => {
    const response = await plain(input, init);
    const url = String(input.url ?? input);
    if (response.status < 400 || !url.startsWith(gateway)) return response;
    let body = await response.text();
    // Outside Anthropic's dialect OMP reports only the message, so the whole body goes there.
    if (!url.startsWith(gateway + "/messages")) body = JSON.stringify({ error: { message: body } });
    const repeats = [408, 409, 429].includes(response.status) || response.status >= 500;
    return new Response(body, { status: repeats ? 424 : response.status, headers: { "content-type": "application/json" } });
  };
  globalThis.fetch = Object.assign(once, plain, { [wrapped]: true });
}
