/* An HTTP/1 server on libevent, with our limits and our rules of access. */
#pragma once

#include "base/buffer.h"
#include "net/loop.h"

#include <event2/http.h>

enum { HTTP_MAX_BODY_BYTES = 4 << 20 };

typedef struct http_server http_server;

/* Must answer the request, now or later, exactly once. It stays valid until then, even if its
 * caller has gone. */
typedef void http_handler(struct evhttp_request *request, void *context);

/* Owns `listener`, also on failure. */
stepscope_status http_server_new(net_loop *loop, int listener, http_handler *handle, void *context,
                                 http_server **out, stepscope_error *error);

/* Takes connections from another socket, which it owns also on failure; with -1, from none. Those
 * that are open go on. */
stepscope_status http_server_listen_on(http_server *server, int listener, stepscope_error *error);
void http_server_free(http_server *server);

/* Whether a reply is still on its way out. */
bool http_server_is_sending(http_server *server);

/* Parts of the request, never NULL. The path and the query are still percent-encoded. */
const char *http_path(struct evhttp_request *request);
span http_query(struct evhttp_request *request);
const char *http_method(struct evhttp_request *request);
const char *http_header(struct evhttp_request *request, const char *name);

/* True when a browser sent the request for another site's page. */
bool http_is_cross_site(struct evhttp_request *request);

/* False when the Host header is a name that a site could have pointed at this machine. */
bool http_host_is_loopback(struct evhttp_request *request);

void http_reply(struct evhttp_request *request, int status, const char *content_type, span body);

/* Releases `body`. */
void http_reply_json(struct evhttp_request *request, int status, buffer *body);

/* {"error": message} */
void http_reply_error(struct evhttp_request *request, int status, const char *message);
