#include "cloud/transfer.h"

#include "base/address.h"
#include "base/text.h"
#include "cloud/shared_library.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <pthread.h>
#include <strings.h>

#undef curl_easy_setopt
#undef curl_easy_getinfo

#define CURL_FUNCTIONS(X)                                                                          \
    X(curl_global_init)                                                                            \
    X(curl_easy_init)                                                                              \
    X(curl_easy_reset)                                                                             \
    X(curl_easy_setopt)                                                                            \
    X(curl_easy_perform)                                                                           \
    X(curl_easy_getinfo)                                                                           \
    X(curl_easy_cleanup)                                                                           \
    X(curl_easy_strerror)                                                                          \
    X(curl_slist_append)                                                                           \
    X(curl_slist_free_all)

static struct {
    CURL_FUNCTIONS(SHARED_FUNCTION_MEMBER)
} libcurl;

static stepscope_error load_error;
static pthread_key_t thread_handle;

static void load_libcurl(void)
{
    static const char *const files[] = {"libcurl.so.4", "libcurl-gnutls.so.4", NULL};
    static const char *const functions[] = {CURL_FUNCTIONS(SHARED_FUNCTION_NAME) NULL};
    if (shared_library_load(files, functions, &libcurl, &load_error) == STEPSCOPE_OK &&
        (libcurl.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
         pthread_key_create(&thread_handle, libcurl.curl_easy_cleanup) != 0)) {
        error_write(&load_error, STEPSCOPE_IO_ERROR, "libcurl does not start");
    }
}

static stepscope_status get_handle(CURL **out, stepscope_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_libcurl);
    if (load_error.status != STEPSCOPE_OK) {
        return error_set(error, STEPSCOPE_IO_ERROR, "%s", load_error.message);
    }
    if ((*out = pthread_getspecific(thread_handle)) != NULL) {
        return STEPSCOPE_OK;
    }
    if ((*out = libcurl.curl_easy_init()) == NULL ||
        pthread_setspecific(thread_handle, *out) != 0) {
        libcurl.curl_easy_cleanup(*out);
        return error_no_memory(error);
    }
    return STEPSCOPE_OK;
}

static span host_of(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end == NULL ? url : scheme_end + 3;
    return (span){host, strcspn(host, "/?#")};
}

static bool is_loopback(const char *url)
{
    net_address address;
    return address_parse(host_of(url), &address, NULL) == STEPSCOPE_OK &&
           address_host_is_loopback(address.host);
}

static size_t collect(char *data, size_t unit, size_t count, void *target)
{
    buffer *out = target;
    buffer_append(out, data, unit * count);
    return out->failed ? 0 : unit * count;
}

static void configure(CURL *handle, const transfer_request *request, transfer_reply *reply)
{
    long timeout_s = request->is_link_local ? 3 : 60;
    libcurl.curl_easy_setopt(handle, CURLOPT_URL, request->url);
    libcurl.curl_easy_setopt(handle, CURLOPT_PATH_AS_IS,
                             1L); /* An object's name may hold "/../". */
    libcurl.curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    libcurl.curl_easy_setopt(handle, CURLOPT_USERAGENT, "stepscope/" STEPSCOPE_VERSION);
    libcurl.curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    libcurl.curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, timeout_s);
    libcurl.curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    libcurl.curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, timeout_s);
    libcurl.curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, collect);
    libcurl.curl_easy_setopt(handle, CURLOPT_WRITEDATA, &reply->body);
    libcurl.curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, collect);
    libcurl.curl_easy_setopt(handle, CURLOPT_HEADERDATA, &reply->headers);
    if (request->method[0] == 'P') {
        libcurl.curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE,
                                 (curl_off_t)request->body.size);
        libcurl.curl_easy_setopt(handle, CURLOPT_POSTFIELDS,
                                 request->body.size > 0 ? request->body.data : "");
    }
    /* When a kept connection breaks, libcurl sends the request again unasked. */
    if (request->must_not_repeat) {
        libcurl.curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, 1L);
    }
    if (request->is_link_local || is_loopback(request->url)) {
        libcurl.curl_easy_setopt(handle, CURLOPT_NOPROXY, "*");
    }
    const char *authorities = request->authorities;
    authorities = authorities != NULL ? authorities : text_from_environment("SSL_CERT_FILE");
    if (authorities != NULL) {
        libcurl.curl_easy_setopt(handle, CURLOPT_CAINFO, authorities);
    }
}

static bool add_header(struct curl_slist **list, const char *line)
{
    if (line == NULL || line[0] == '\0') {
        return true;
    }
    struct curl_slist *longer = libcurl.curl_slist_append(*list, line);
    *list = longer == NULL ? *list : longer;
    return longer != NULL;
}

static stepscope_status status_of_curl(CURLcode code)
{
    switch (code) {
    case CURLE_OK:
        return STEPSCOPE_OK;
    case CURLE_OUT_OF_MEMORY:
    case CURLE_WRITE_ERROR:
        return STEPSCOPE_NO_MEMORY;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
        return STEPSCOPE_IO_ERROR;
    default:
        return STEPSCOPE_UNAVAILABLE;
    }
}

static stepscope_status check_request(const transfer_request *request, stepscope_error *error)
{
    span url = span_of(request->url);
    if (!span_starts_with(url, "https://") && !span_starts_with(url, "http://")) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "%.*s: an endpoint starts with https:// or http://",
                         SPAN_PRINT(host_of(url.data)));
    }
    if (request->holds_secret && span_starts_with(url, "http://") && !is_loopback(url.data)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "%.*s: credentials are sent only over https",
                         SPAN_PRINT(host_of(url.data)));
    }
    for (size_t i = 0; i < TRANSFER_MAX_HEADERS; i++) {
        if (request->headers[i] != NULL && strpbrk(request->headers[i], "\r\n") != NULL) {
            return error_set(error, STEPSCOPE_BAD_DATA, "a header holds a line break");
        }
    }
    return STEPSCOPE_OK;
}

stepscope_status transfer_run(const transfer_request *request, transfer_reply *reply,
                              stepscope_error *error)
{
    transfer_reply_release(reply);
    reply->never_sent = true;
    CURL *handle = NULL;
    TRY(check_request(request, error));
    TRY(get_handle(&handle, error));
    struct curl_slist *headers = NULL;
    bool complete = add_header(&headers, "Expect:");
    for (size_t i = 0; i < TRANSFER_MAX_HEADERS; i++) {
        complete = complete && add_header(&headers, request->headers[i]);
    }
    configure(handle, request, reply);
    libcurl.curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    CURLcode code = complete ? libcurl.curl_easy_perform(handle) : CURLE_OUT_OF_MEMORY;
    libcurl.curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &reply->code);
    libcurl.curl_easy_reset(handle);
    libcurl.curl_slist_free_all(headers);
    reply->unknown_host = code == CURLE_COULDNT_RESOLVE_HOST;
    reply->never_sent = reply->unknown_host || code == CURLE_COULDNT_CONNECT;
    if (code != CURLE_OK) {
        return error_set(error, status_of_curl(code), "%.*s: %s", SPAN_PRINT(host_of(request->url)),
                         libcurl.curl_easy_strerror(code));
    }
    return STEPSCOPE_OK;
}

void transfer_reply_release(transfer_reply *reply)
{
    buffer_release(&reply->headers);
    buffer_release(&reply->body);
    *reply = (transfer_reply){0};
}

span transfer_header(const transfer_reply *reply, const char *name)
{
    for (span rest = buffer_span(&reply->headers); rest.size > 0;) {
        span value = span_take_until(&rest, '\n');
        span key = span_take_until(&value, ':');
        if (key.size == strlen(name) && strncasecmp(key.data, name, key.size) == 0) {
            while (span_starts_with(value, " ")) {
                value = (span){value.data + 1, value.size - 1};
            }
            return span_take_until(&value, '\r');
        }
    }
    return SPAN("");
}

stepscope_status transfer_status_of(long code)
{
    switch (code) {
    case 308: /* Cloud Storage's "upload incomplete". */
        return STEPSCOPE_OK;
    case 400:
        return STEPSCOPE_BAD_ARGUMENT;
    case 401:
    case 403:
        return STEPSCOPE_DENIED;
    case 404:
    case 410:
        return STEPSCOPE_NOT_FOUND;
    case 409:
    case 412:
        return STEPSCOPE_EXISTS;
    case 408:
    case 429:
    case 500:
    case 502:
    case 503:
    case 504:
        return STEPSCOPE_UNAVAILABLE;
    default:
        return code / 100 == 2 ? STEPSCOPE_OK : STEPSCOPE_IO_ERROR;
    }
}

span transfer_endpoint(const char *variable)
{
    return span_without_end_slashes(span_of(text_from_environment(variable)));
}
