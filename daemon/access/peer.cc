#include "daemon/access/peer.h"

#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/io/unix_socket.h"
#include "collector/proc/namespaces.h"

namespace profd {
namespace {

constexpr const char* kTrustedGroup = "profd";
constexpr size_t kEntryBytes = 256 * 1024;
constexpr size_t kMaxGroups = 65536;

bool HasTrustedGroup(const std::vector<gid_t>& groups) {
  std::vector<char> buffer(kEntryBytes);
  group entry{};
  group* found = nullptr;
  getgrnam_r(kTrustedGroup, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr && std::ranges::count(groups, entry.gr_gid) > 0;
}

bool IsAlwaysTrusted(uid_t user) { return user == 0 || user == geteuid(); }

std::optional<Caller> Classify(const Owner& owner, std::vector<gid_t> groups) {
  if (geteuid() != 0) return std::nullopt;
  groups.push_back(owner.group);
  return HasTrustedGroup(groups) ? Caller() : Caller{owner};
}

void CopyEnd(const sockaddr_storage& address, __be16& port, __be32* host) {
  if (address.ss_family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(address);
    port = v4.sin_port;
    host[0] = v4.sin_addr.s_addr;
  } else {
    const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
    port = v6.sin6_port;
    std::memcpy(host, &v6.sin6_addr, sizeof(v6.sin6_addr));
  }
}

// Asks the kernel about the socket whose ends are the reverse of this one's.
std::optional<uid_t> UserOfOtherEnd(int connection) {
  sockaddr_storage ours{};
  sockaddr_storage theirs{};
  socklen_t size = sizeof(ours);
  if (getsockname(connection, reinterpret_cast<sockaddr*>(&ours), &size) != 0 ||
      getpeername(connection, reinterpret_cast<sockaddr*>(&theirs), &size) != 0) {
    return std::nullopt;
  }
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request = {{.nlmsg_len = sizeof(request),
                .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                .nlmsg_flags = NLM_F_REQUEST},
               {.sdiag_family = static_cast<uint8_t>(ours.ss_family),
                .sdiag_protocol = IPPROTO_TCP,
                .id = {.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  CopyEnd(theirs, request.body.id.idiag_sport, request.body.id.idiag_src);
  CopyEnd(ours, request.body.id.idiag_dport, request.body.id.idiag_dst);
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};
  const ScopedFd netlink(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (send(netlink.get(), &request, sizeof(request), 0) != sizeof(request) ||
      recv(netlink.get(), &reply, sizeof(reply), MSG_DONTWAIT) != sizeof(reply) ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  // A socket that was closed is reported as root's, and a listener may stand in for one that is
  // gone.
  if (reply.body.idiag_inode == 0 || reply.body.idiag_state == TCP_LISTEN) return std::nullopt;
  return reply.body.idiag_uid;
}

}  // namespace

std::optional<Caller> UnixPeer(int connection) {
  const std::optional<ucred> peer = PeerCredentials(connection);
  if (!peer) return std::nullopt;
  if (IsAlwaysTrusted(peer->uid)) return Caller();
  std::vector<gid_t> groups(kMaxGroups);
  socklen_t size = groups.size() * sizeof(gid_t);
  if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) size = 0;
  groups.resize(size / sizeof(gid_t));
  const std::optional<Caller> caller = Classify({peer->uid, peer->gid}, std::move(groups));
  if (!caller || !caller->restricted()) return caller;
  // From inside a sandbox, a user could not trace their processes outside it.
  const absl::StatusOr<ProcDir> process = ProcDir::Open(peer->pid);
  return process.ok() && IsInOurUserNamespace(*process) ? caller : std::nullopt;
}

std::optional<Caller> LoopbackPeer(int connection) {
  const std::optional<uid_t> user = UserOfOtherEnd(connection);
  if (!user) return std::nullopt;
  if (IsAlwaysTrusted(*user)) return Caller();
  std::vector<char> buffer(kEntryBytes);
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(*user, &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) return std::nullopt;
  std::vector<gid_t> groups(kMaxGroups);
  int count = kMaxGroups;
  if (getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) count = 0;
  groups.resize(count);
  return Classify({*user, entry.pw_gid}, std::move(groups));
}

ClientId OriginOf(int connection) {
  if (const std::optional<uid_t> user = UserOfOtherEnd(connection)) {
    return IsAlwaysTrusted(*user) ? ClientId() : ClientId{ClientId::Kind::kUser, *user};
  }
  sockaddr_storage address{};
  socklen_t size = sizeof(address);
  getpeername(connection, reinterpret_cast<sockaddr*>(&address), &size);
  __be16 port = 0;
  in6_addr host{};
  CopyEnd(address, port, host.s6_addr32);
  // An IPv6 host can use any address of its network.
  uint64_t network = 0;
  std::memcpy(&network, &host, sizeof(network));
  return {ClientId::Kind::kAddress, IN6_IS_ADDR_V4MAPPED(&host) ? host.s6_addr32[3] : network};
}

}  // namespace profd
