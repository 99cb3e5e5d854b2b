#pragma once

#include <string>

namespace profd {

// Where a daemon is. With nothing set, it is searched for in the usual places.
struct Endpoint {
  std::string socket;
  // HOST:PORT, with the paths of the PEM files for mutual TLS.
  std::string address;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
};

}  // namespace profd
