// An OpenID Connect provider on loopback. It signs in the account that login_hint names, without a password.
// The arguments are the directory in which oidc-provider is installed and the client's redirect URL. It prints the issuer.
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const [installDirectory, redirectURL] = process.argv.slice(2);
const { default: Provider } = createRequire(`${installDirectory}/`)("oidc-provider");

const accounts = {
  ann: { groups: ["staff", "release"], email_verified: true },
  bob: { groups: ["staff"], email_verified: true },
  carol: { groups: ["guests"], email_verified: true },
  dave: { groups: ["release"], email_verified: false },
};

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(issuer, {
  clients: [{ client_id: "ruflo", client_secret: "a-client-secret-for-tests", redirect_uris: [redirectURL] }],
  claims: { openid: ["sub"], profile: ["name"], email: ["email", "email_verified"], groups: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, email: `${accountId}@example.com`, ...accounts[accountId] }) }),
});

const handleRequest = provider.callback();
server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return handleRequest(request, response);
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: params.login_hint, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(request, response, { login: { accountId: params.login_hint }, consent: { grantId: await grant.save() } });
});
process.stdin.resume().on("end", () => process.exit());
console.log(`issuer ${issuer}`);
